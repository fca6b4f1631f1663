// Finding and ending multipart uploads. Not every provider can list them or lets every key do so, so a refusal counts
// as finding nothing. These outlast a bad link.
#pragma once

#include "common/store/s3/endpoint.hpp"

namespace ptx::store::s3 {

/// Those of this name, or beneath it if it ends in a slash, from the oldest.
std::vector<UnfinishedUpload> find_uploads(Endpoint& endpoint, const std::string& name, const Stop& stop);
/// The ETags by part number. Nothing if the upload cannot be continued.
std::optional<std::map<std::uint64_t, std::string>> find_parts(Endpoint& endpoint, const UnfinishedUpload& upload,
                                                               const Stop& stop);
/// Warns if the parts have to stay.
void abort_upload(Endpoint& endpoint, const UnfinishedUpload& upload, const Stop& stop);

}  // namespace ptx::store::s3
