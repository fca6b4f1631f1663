// The container of torch.save, .npz and .keras.
#pragma once

#include "common/checkpoint/tensors.hpp"

namespace ptx::checkpoint {

inline constexpr std::string_view kZipStart = "PK\x03\x04";

Wholeness check_zip(const Contents& contents);
/// The pickle of a torch.save file, up to kMostHeaderBytes. Empty if it has none.
Bytes pickle_in(const Contents& contents);
/// The members that are stored without compression, unchecked. Of a torch.save file, only its storages, each under the
/// name that its pickle gives it.
Tensors zip_tensors(const Contents& contents);

}  // namespace ptx::checkpoint
