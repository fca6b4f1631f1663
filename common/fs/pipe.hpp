// Descriptors that are read or written in order, such as standard input and output. Failures throw SystemError.
#pragma once

#include "common/base/stop.hpp"
#include "common/fs/file.hpp"

namespace ptx::fs {

/// The descriptor that a path such as /dev/stdin or /dev/fd/63 stands for.
std::optional<int> descriptor_named_by(std::string_view path);
/// A second descriptor for what this process has open as `descriptor`. `name` is for messages.
File duplicate(int descriptor, std::string name);

bool is_terminal(const File& file);
/// Whether it is a regular file of which nothing has been read.
bool is_unread_file(const File& file);

/// Waits for some bytes, and returns 0 only at the end. On Windows a silent writer keeps this from seeing `stop`.
std::size_t read_some(const File& pipe, MutableByteView into, const Stop& stop);
/// A reader that has stopped reading may keep this from seeing `stop`.
void write_all(const File& pipe, ByteView bytes, const Stop& stop);

}  // namespace ptx::fs
