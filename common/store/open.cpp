#include "common/store/open.hpp"

#include "common/store/drive/drive_store.hpp"
#include "common/store/folder/folder_store.hpp"
#include "common/store/gcs/gcs_store.hpp"
#include "common/store/s3/s3_store.hpp"

namespace ptx::store {

std::unique_ptr<ObjectStore> open(std::string_view url, Action purpose, Session& session) {
  const Location location = Location::parse(url);
  std::unique_ptr<ObjectStore> store;
  switch (location.kind) {
    case Kind::gcs:
      store = gcs::make_store(location, session);
      break;
    case Kind::s3:
      store = s3::make_store(location, session);
      break;
    case Kind::drive:
      store = drive::make_store(location, session);
      break;
    case Kind::folder:
      store = folder::make_store(location, session);
      break;
  }
  store->greet(purpose);
  return store;
}

}  // namespace ptx::store
