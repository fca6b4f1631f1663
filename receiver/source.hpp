// Where a receiver gets its files. The engine knows sources only through this file.
#pragma once

#include <memory>
#include <span>
#include <string_view>
#include <vector>

#include "common/base/stop.hpp"
#include "common/crypto/file_digest.hpp"
#include "common/fs/file_search.hpp"
#include "common/model/receipt.hpp"

namespace ptx::receiver {

/// The source no longer serves the listing that a request named, so it must be listed again.
class StaleListing : public Error {
 public:
  StaleListing() : Error(ErrorKind::remote, "the source's list of files has changed") {}
};

/// Takes the answers to one request, on the thread that made it. Answers are untrusted: they may be damaged, repeated,
/// incomplete or not asked for. A method's exception must reach the caller of the request.
class Answers {
 public:
  virtual ~Answers() = default;

  /// The hashes of consecutive chunks.
  virtual void hashes(ChunkIndex first, std::span<const Hash> hashes) = 0;
  /// Payload has arrived, which need not make a whole chunk yet.
  virtual void arriving(std::size_t /*bytes*/) {}
  /// One whole chunk, decoded. Empty if it could not be decoded.
  virtual void chunk(ChunkIndex chunk, ByteView bytes) = 0;
  /// The source cannot supply this entry as it was listed. With `relist`, a new listing may offer it again.
  virtual void unavailable(EntryIndex entry, const Problem& problem, bool relist) = 0;
  /// All of `base`, a chunk of a file that the request names as a base, if it is here with that hash. `chunk` is being
  /// decoded from it. The bytes last until the next call.
  virtual ByteView base_chunk(ChunkIndex /*chunk*/, ChunkIndex /*base*/, const Hash& /*hash*/) { return {}; }
  /// The chunks of those files that have yet to arrive.
  virtual Ranges lacking_of_bases() { return {}; }
};

/// One lane's connection to a source, for the listing that was current when it was opened. One thread at a time.
/// Each call is a single attempt: it throws ErrorKind::link where another could work, or StaleListing.
class Channel {
 public:
  virtual ~Channel() = default;

  virtual void request_hashes(const Ranges& chunks, Answers& answers) = 0;
  /// `bases` is a hint, which a source may ignore. Counts payload with Meter::count_moved() as it arrives, and holds
  /// it to the session's rate limit.
  virtual void request_data(const Ranges& chunks, std::span<const Basis> bases, Answers& answers) = 0;
};

/// Stands in for chunk hashes where a source has only a checksum of the whole file. Thread-safe.
class WholeFileCheck {
 public:
  virtual ~WholeFileCheck() = default;

  /// What a match has to rule out.
  enum class Doubt {
    damage,       ///< The bytes came from this source, so a checksum will do.
    other_bytes,  ///< Some were on the disk already. This takes a strong hash, or failing that a second download.
  };

  /// Whether `file` holds exactly the bytes that the entry's chunks add up to. May throw ErrorKind::link.
  [[nodiscard]] virtual bool matches(const fs::File& file, Doubt doubt, const Stop& stop) const = 0;
  /// The source's hash of those bytes, if it has one.
  [[nodiscard]] virtual const crypto::FileDigest& digest() const = 0;
  /// Empty, unless all that rules out damage is that every byte was fetched under this one version.
  [[nodiscard]] virtual std::string_view pin() const = 0;

  /// Whether those bytes are a packed form of the file that belongs at the destination. The next two apply only then.
  [[nodiscard]] virtual bool is_packed() const = 0;
  /// Throws Malformed if `packed` cannot be unpacked.
  virtual void unpack(const fs::File& packed, const fs::File& into, const Stop& stop) const = 0;
  /// May throw ErrorKind::link.
  [[nodiscard]] virtual bool matches_unpacked(const fs::File& file, const Stop& stop) const = 0;
};

/// A sender behind a relay, or a bucket. list() and confirm() are single attempts, like a Channel's calls, and never
/// overlap with each other or with an open Channel.
class Source {
 public:
  virtual ~Source() = default;

  /// Returns the current listing: the same object as last time if it has not changed. With `await_change`, first waits
  /// for up to about a minute for it to change.
  virtual std::shared_ptr<const Listing> list(bool await_change) = 0;
  /// Thread-safe. The channel's waits end when `stop` is requested.
  virtual std::unique_ptr<Channel> open_channel(const Stop& stop) = 0;
  /// Null for an entry of the current listing that has chunk hashes. Thread-safe.
  [[nodiscard]] virtual const WholeFileCheck* whole_file_check(EntryIndex /*entry*/) const { return nullptr; }
  /// Looks among the files of Options::bases for those that the source codes against. Returns the indices of the ones
  /// that it will use. Call after list(), while no Channel is open.
  virtual std::vector<std::size_t> find_base(std::span<const fs::FoundFile> /*local*/) { return {}; }
  /// The same for every run of one code or bucket path, and no clue to a code.
  [[nodiscard]] virtual Hash identity() const { return {}; }
  /// What the next run needs in order to get the same files, if this one does not finish. Mostly there is nothing.
  [[nodiscard]] virtual std::string bookmark() const { return {}; }
  /// Takes the bookmark of a run that did not finish, before list(). Untrusted.
  virtual void resume_at(std::string_view /*bookmark*/) {}
  /// False for a download, whose --include and --exclude are meant for what it unpacks to.
  [[nodiscard]] virtual bool takes_filters() const { return true; }
  /// When the current listing was made, on the clock that dates its files. It matters only if confirm() fails.
  [[nodiscard]] virtual std::int64_t listed_at_ns() const { return 0; }
  /// Tells the source how the round is going, if it cares and has not heard since the last call. It never fails, and
  /// may run beside open channels.
  virtual void report_progress(const Stop& /*stop*/) {}
  /// Says how the work on the current listing ended, if there is anyone to tell.
  virtual void confirm(const Receipt& receipt) = 0;
};

}  // namespace ptx::receiver
