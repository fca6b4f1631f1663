#pragma once

#include <functional>
#include <string>

#include "common/store/object_store.hpp"

namespace ptx::receiver {

using FetchFromStore = std::function<Result(store::ObjectStore&)>;

/// Asks once for `url`, and follows its redirects. A file that can be had in ranges goes to `fetch_ranges`, as a store
/// of one object. Anything else is a stream, which this waits for, delivers as one file to `options.directory`, and
/// unpacks if asked to. After a cut it waits again if the sender has promised another offer, and otherwise throws
/// ErrorKind::link.
Result receive_plain(const std::string& url, const ReceiveOptions& options, Session& session,
                     const FetchFromStore& fetch_ranges);

}  // namespace ptx::receiver
