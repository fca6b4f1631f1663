#include "lib/options.hpp"

#include "common/base/clock.hpp"
#include "common/base/text.hpp"
#include "common/crypto/code.hpp"
#include "common/fs/file.hpp"
#include "common/http/trust.hpp"
#include "common/model/limits.hpp"
#include "common/store/hub/settings.hpp"
#include "common/store/location.hpp"
#include "receiver/pipe/standard_output.hpp"

namespace ptx {
namespace {

constexpr std::chrono::hours kLongestWait{24 * 366};

void require(bool condition, const std::string& advice) {
  if (!condition) throw Error(ErrorKind::usage, advice);
}

}  // namespace

void check_options(const Options& options, Route route) {
  require(options.streams <= kMostStreams, cat("--streams goes from 1 to ", kMostStreams));
  require(options.stall_timeout > 0ms && options.stall_timeout <= 24h,
          "--stall-timeout must be above 0 and at most a day");
  require(!options.timeout || (*options.timeout > 0ms && *options.timeout <= kLongestWait),
          "--timeout must be above 0 and at most a year");
  for (const auto* globs : {&options.include, &options.exclude, &options.checkpoints}) {
    for (const std::string& glob : *globs)
      require(!glob.empty(), "--include, --exclude and --checkpoints need a glob, such as '*.pt'");
  }
  for (const std::string& base : options.bases) require(!base.empty(), "--base needs the path of a file or folder");
  if (!options.ca_file.empty()) http::trusted_certificates(options.ca_file);
  require(route == Route::store || !options.seal,
          "--seal is for stores. A transfer by code is encrypted without it, and a plain stream cannot be");
  require(!options.seal || !options.seal_code.empty(),
          "--seal needs the store's code, in PTX_CODE or --code. Only for a first upload, make one with `ptx code` and "
          "keep it safe: losing the code loses the data");
  if (options.seal) crypto::Code::parse(options.seal_code);
}

Route route_of(std::string_view address) {
  const std::size_t end = address.find("://");
  if (end == std::string_view::npos) return Route::code;
  const std::string scheme = ascii_lower(address.substr(0, end));
  if (store::kind_of(address)) return Route::store;
  require(scheme == "http" || scheme == "https",
          cat(quote(address.substr(0, end + 3)), " is not supported. Use a code, an https URL, hf://OWNER/NAME, ",
              store::kAddressForms));
  return Route::plain;
}

std::vector<std::string> local_bases(std::vector<std::string> bases) {
  for (std::string& base : bases) {
    if (store::kind_of(base) == store::Kind::hub) base = store::hub::path_in_cache(base);
  }
  return bases;
}

void check_options(const SendOptions& options, Route route) {
  check_options(static_cast<const Options&>(options), route);
  require(route != Route::code || options.destination.empty(),
          cat(quote(options.destination), " is no destination. Give none, a relay's URL, ", store::kAddressForms));
  require(route == Route::code || options.code.empty(),
          "--code is for transfers by code; a store or URL needs none. To encrypt what goes to a store, add --seal");
  require(options.seal || options.seal_code.empty(),
          "seal_code is set and seal is not, so nothing would be encrypted. Set both");
  require(!options.seal || options.chunk_size == 0, "a sealed store has one chunk size. Leave out --chunk-size");
  require(route == Route::store || !options.overwrite,
          "--overwrite is the receiver's choice; give it to `ptx receive`");
  require(options.chunk_size == 0 || is_valid_chunk_size(options.chunk_size),
          "--chunk-size must be a multiple of 4KiB, from 4KiB to 16MiB");
  for (const std::string& base : options.bases) {
    require(route == Route::code, "--base is for transfers by code. What goes to a store or a URL must stand alone");
    require(options.compression != Compression::never,
            "--base sends differences, which `--compress never` forbids. Leave one out");
    const std::string path = local_bases({base}).front();
    require(
        fs::status_of(path).has_value(),
        cat("--base ", quote(path), " does not exist. ",
            path == base ? "Give a model's file or folder" : "Put that model in the Hub's cache with `hf download`"));
  }
  if (!options.watch) return;
  require(route != Route::plain, "--watch needs a code or a store, since a plain stream is never confirmed");
  require(!options.latest && !options.best, "--watch sends every checkpoint. Give --latest or --best to the receiver");
  require(!options.weights_only || !options.watch->remove_sent,
          "--remove-sent deletes only checkpoints that were sent in full, so it does not go with --weights-only");
  require(route == Route::store || options.watch->prune == 0,
          "--prune deletes from a store, so it needs one as the destination");
  require(route == Route::store || !options.watch->in_parts, "--in-parts needs a store, which joins the parts");
  require(!options.dry_run, "--watch and --dry-run do not go together. Leave one out");
  require(options.watch->settle >= 0ms && options.watch->settle <= kLongestWait, "--settle must be from 0 to a year");
  require(options.watch->ready_file.find('/') == std::string::npos, "--ready-file takes a name, without a folder");
}

void check_options(const ReceiveOptions& options, Route route) {
  check_options(static_cast<const Options&>(options), route);
  require(route != Route::plain || !(options.latest || options.best || options.weights_only),
          "a plain stream comes as it was sent. Give --latest, --best or --weights-only to its sender");
  require(route != Route::plain || options.bases.empty(),
          "a plain stream always comes whole, so --base cannot help it");
  require(options.bases.empty() || !receiver::means_standard_output(options.directory),
          "--base needs a folder after -o. What goes to a pipe comes whole");
  require(route == Route::plain || options.sha256.empty(),
          "--sha256 is for URLs; other transfers are verified without it");
}

}  // namespace ptx
