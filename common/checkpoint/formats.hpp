// The formats of model files.
#pragma once

#include "common/checkpoint/tensors.hpp"

namespace ptx::checkpoint {

// Safetensors: a length, a JSON table of that length, then the tensors with no gap.

Wholeness check_safetensors(const ByteSource& contents);
/// As the table states them, unchecked.
Tensors safetensors_tensors(const ByteSource& contents);

// Little-endian GGUF of version 2 or 3, whose header gives the place and size of each tensor.

inline constexpr std::string_view kGgufStart = "GGUF";
Wholeness check_gguf(const ByteSource& contents);
/// As the header states them, unchecked. One of an unknown type is taken to reach to the next.
Tensors gguf_tensors(const ByteSource& contents);

// Zip, the container of torch.save, .npz and .keras.

inline constexpr std::string_view kZipStart = "PK\x03\x04";
Wholeness check_zip(const ByteSource& contents);
/// The pickle of a torch.save file, up to kMostHeaderBytes. Empty if it has none.
Bytes pickle_in(const ByteSource& contents);
/// The members that are stored without compression, unchecked. Of a torch.save file, only its storages, each under the
/// name that its pickle gives it.
Tensors zip_tensors(const ByteSource& contents);

}  // namespace ptx::checkpoint
