#include "common/store/open.hpp"

#include "common/store/drive/drive_store.hpp"
#include "common/store/folder/folder_store.hpp"
#include "common/store/gcs/gcs_store.hpp"
#include "common/store/hub/hub_store.hpp"
#include "common/store/s3/s3_store.hpp"

namespace ptx::store {
namespace {

std::unique_ptr<ObjectStore> make_store(std::string_view url, Action purpose, Session& session,
                                        const std::string& aws_profile) {
  if (kind_of(url) == Kind::hub && purpose == Action::read) return hub::make_store(url, session);
  const Location location = Location::parse(url);
  if (location.kind == Kind::gcs) return gcs::make_store(location, session);
  if (location.kind == Kind::s3) return s3::make_store(location, session, aws_profile);
  if (location.kind == Kind::drive) return drive::make_store(location, session);
  return folder::make_store(location, session);
}

}  // namespace

std::unique_ptr<ObjectStore> open(std::string_view url, Action purpose, Session& session,
                                  const std::string& aws_profile) {
  std::unique_ptr<ObjectStore> store = make_store(url, purpose, session, aws_profile);
  store->greet(purpose);
  return store;
}

std::unique_ptr<ObjectStore> open_soon(std::string_view url, Action purpose, Session& session) {
  std::unique_ptr<ObjectStore> store = make_store(url, purpose, session, "");
  store->greet_soon(purpose);
  return store;
}

}  // namespace ptx::store
