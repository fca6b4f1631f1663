// Small model files.
#pragma once

#include <algorithm>
#include <string>
#include <utility>
#include <vector>

#include "common/base/text.hpp"
#include "common/checkpoint/wholeness.hpp"

namespace ptx::test {

inline std::string little(std::uint64_t value, std::size_t width) {
  std::string bytes;
  for (; width > 0; --width, value >>= 8U) bytes += static_cast<char>(value & 0xFFU);
  return bytes;
}

inline checkpoint::ByteSource contents_of(const std::string& bytes) {
  return {bytes.size(), [&bytes](std::uint64_t offset, MutableByteView into) {
            std::copy_n(bytes.begin() + static_cast<std::ptrdiff_t>(offset), into.size(), into.begin());
          }};
}

inline std::string safetensors(std::size_t data = 40) {
  const std::string table =
      cat(R"({"__metadata__":{"a":"99"},"w":{"dtype":"U8","shape":[9999],"data_offsets":[0,)", data, "]}}  ");
  return little(table.size(), 8) + table + std::string(data, 'w');
}

/// Names and contents, in the order in which a file has them.
using Named = std::vector<std::pair<std::string, std::string>>;

inline std::string safetensors_of(const Named& tensors) {
  std::string table = R"({"__metadata__":{"format":"pt"})";
  std::string data;
  for (const auto& [name, bytes] : tensors) {
    table += cat(",\"", name, R"(":{"dtype":"U8","shape":[)", bytes.size(), R"(],"data_offsets":[)", data.size(), ',',
                 data.size() + bytes.size(), "]}");
    data += bytes;
  }
  return little(table.size() + 1, 8) + table + '}' + data;
}

/// With only what the check reads: a first header, a directory and its end.
inline std::string zip(const std::string& stored = "weights", bool zip64 = false, const std::string& comment = "") {
  const std::string members = "PK\x03\x04" + std::string(26, '\0') + stored;
  const std::string directory = "PK\x01\x02" + std::string(42, '\0');
  std::string file = members + directory;
  if (zip64)
    file += "PK\x06\x06" + std::string(52, '\0') + "PK\x06\x07" + little(0, 4) + little(file.size(), 8) + little(1, 4);
  return file + "PK\x05\x06" + little(0, 8) + little(directory.size(), 4) + little(members.size(), 4) +
         little(comment.size(), 2) + comment;
}

/// One tensor of 64 elements.
inline std::string gguf(std::uint32_t type = 0, std::size_t data = 256) {
  const auto text = [](const std::string& word) { return little(word.size(), 8) + word; };
  std::string file = "GGUF" + little(3, 4) + little(1, 8) + little(2, 8);
  file += text("tokens") + little(9, 4) + little(8, 4) + little(2, 8) + text("a") + text("bc");
  file += text("general.alignment") + little(4, 4) + little(64, 4);
  file += text("w") + little(2, 4) + little(32, 8) + little(2, 8) + little(type, 4) + little(0, 8);
  file.resize((file.size() + 63) / 64 * 64 + data);
  return file;
}

}  // namespace ptx::test
