#pragma once

#include <memory>

#include "sender/plain/stream.hpp"
#include "sender/plain/stream_files.hpp"

struct archive;

namespace ptx::sender {

/// A files as a tar archive. It is in GNU's format, which every tar reads and which, unlike pax, stores names as
/// bytes with no character set.
class TarStream final : public Stream {
 public:
  /// `files` must outlive it.
  explicit TarStream(StreamFiles& files);
  ~TarStream() override;
  TarStream(const TarStream&) = delete;
  TarStream& operator=(const TarStream&) = delete;

  bool next(Piece& piece) override;

 private:
  using Archive = std::unique_ptr<archive, int (*)(archive*)>;

  Archive open_writer(int (*set_format)(archive*));
  void advance();
  void write_header(const Entry& entry);
  void check(bool succeeded) const;

  StreamFiles& files_;
  Piece pending_;
  bool abandoned_ = false;
  archive* archive_ = nullptr;  ///< The one of these two that wrote the last header.
  Archive gnu_;
  Archive pax_;
  EntryIndex next_entry_ = 0;
  bool in_file_ = false;
  bool ended_ = false;
};

}  // namespace ptx::sender
