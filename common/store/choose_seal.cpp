#include "common/store/choose_seal.hpp"

#include <algorithm>

#include "common/base/environment.hpp"
#include "common/base/text.hpp"
#include "common/fs/path.hpp"

namespace ptx::store {
namespace {

std::string url_of(const ObjectStore& store, const RootNames& layout) {
  return quote(store.location().url_of(fs::join(layout.prefix, layout.stem)));
}

bool opens_any(std::span<const LabelledName> names, const std::optional<Seal>& seal) {
  return std::any_of(names.begin(), names.end(), [&](const LabelledName& name) {
    try {
      return !name.open(seal).empty();
    } catch (const Malformed&) {
      return false;
    }
  });
}

std::vector<LabelledName> list_sealed(ObjectStore& store, const RootNames& layout) {
  std::vector<LabelledName> names;
  const auto add = [&](const Object& object) {
    std::optional<LabelledName> name = LabelledName::parse(fs::name_of(object.name));
    if (name && name->is_sealed) names.push_back(*std::move(name));
  };
  for (const std::string& folder : {layout.commit_folder(), layout.pending_folder(), layout.old_index_folder()}) {
    if (names.empty()) store.list({folder, true}, add, store.session().stop());
  }
  return names;
}

std::optional<crypto::Code> exported_code() {
  try {
    return crypto::Code::parse(environment("PTX_CODE"));
  } catch (const Error&) {
    return std::nullopt;
  }
}

}  // namespace

void choose_seal(const ObjectStore& store, const RootNames& layout, std::span<const LabelledName> names,
                 std::optional<Seal>& seal) {
  const Options& options = store.session().options();
  const std::string url = url_of(store, layout);
  const bool is_sealed = std::any_of(names.begin(), names.end(), std::mem_fn(&LabelledName::is_sealed));
  if (!is_sealed && !names.empty() && (options.seal || seal)) {
    throw Error(ErrorKind::remote,
                cat(url, " is not sealed. Use a new prefix for a sealed upload, or leave out --seal and --code if you ",
                    "expect a plain one"),
                ErrorCode::wrong_seal);
  }
  if (is_sealed && options.seal_code.empty()) {
    throw Error(ErrorKind::usage, cat(url, " is sealed. Add --seal, and give its code in PTX_CODE or with --code"),
                ErrorCode::wrong_seal);
  }
  if ((is_sealed || options.seal) && !seal) seal.emplace(crypto::Code::parse(options.seal_code), layout.stem);
  if (is_sealed && !opens_any(names, seal)) {
    throw Error(
        ErrorKind::remote,
        cat(url, " is sealed under another code, or had another name when it was sent. Check PTX_CODE or --code"),
        ErrorCode::wrong_seal);
  }
}

void refuse_plain_near_sealed(ObjectStore& store) {
  const Location& location = store.location();
  const std::optional<crypto::Code> code = exported_code();
  const auto refuse = [&](std::string_view where, const RootNames& layout, std::string_view otherwise) {
    throw Error(ErrorKind::usage,
                cat("these files would go up unsealed, ", where, " the sealed upload ", url_of(store, layout),
                    ". Add --seal, or ", otherwise),
                ErrorCode::wrong_seal);
  };
  const auto check_beside = [&] {
    std::vector<RootNames> beside;
    const auto add = [&](const Object& object) {
      const std::optional<RootNames> layout = RootNames::of_own_name(location.kind, object.name);
      if (layout && layout->head() == object.name) beside.push_back(*layout);
    };
    if (code) store.list({fs::join(location.name, kOwnFolder), true}, add, store.session().stop());
    for (const RootNames& layout : beside) {
      if (opens_any(list_sealed(store, layout), Seal(code.value(), layout.stem)))
        refuse("beside", layout, "unset PTX_CODE");
    }
  };
  const std::vector<RootNames> above = RootNames::above(location);
  run_in_lanes(store.session(), store.session().stop(), above.size() + 1, [&](std::size_t i, const Stop& lane) {
    try {
      if (i == above.size()) return check_beside();
      if (store.stat(above[i].head(), lane) && !list_sealed(store, above[i]).empty())
        refuse("inside", above[i], "send them to another place");
    } catch (const Refusal& refusal) {
      if (!refusal.is_denial()) throw;  // Access may have been granted to this prefix alone.
    }
  });
}

}  // namespace ptx::store
