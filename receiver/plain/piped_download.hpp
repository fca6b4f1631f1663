#pragma once

#include "common/fs/spool.hpp"
#include "receiver/pipe/standard_output.hpp"
#include "receiver/plain/stream_body.hpp"

namespace ptx::receiver {

/// One response on its way to standard output. None of it goes there before finish(), since a stream that is cut has to
/// start again, and its digest covers only the whole.
class PipedDownload final : public StreamBody {
 public:
  PipedDownload(const Opening& opening, StandardOutput& output, Session& session)
      : StreamBody(opening, session), output_(output), session_(session) {
    announce_spool(session, "a plain stream can only be checked at its end");
  }

  Result finish() override {
    Result result{.files = 1, .bytes = received(), .bytes_moved = session_.meter().moved(), .sha256 = checked_digest()};
    output_.write(spool_.file());
    output_.finish();
    session_.report({name(), received()});
    return result;
  }

 private:
  void store(std::uint64_t /*offset*/, ByteView bytes) override { spool_.append(bytes); }

  StandardOutput& output_;
  Session& session_;
  fs::Spool spool_;
};

}  // namespace ptx::receiver
