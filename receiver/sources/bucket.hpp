#pragma once

#include "common/base/session.hpp"
#include "receiver/source.hpp"

namespace ptx::receiver {

/// How to treat what a running watch has yet to upload: wait for it, leave it out, or name it as unfinished.
enum class OnWatch { follow, take_finished, look_once };

/// A source for gs://BUCKET/NAME: that object, or everything under NAME/. Throws ErrorKind::usage for a bad URL, and
/// ErrorKind::remote if the bucket is missing or out of reach. `session` must outlive the source.
std::unique_ptr<Source> open_bucket(const std::string& url, Session& session, OnWatch on_watch = OnWatch::follow);

}  // namespace ptx::receiver
