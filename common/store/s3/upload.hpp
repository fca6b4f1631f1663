#pragma once

#include "common/store/s3/endpoint.hpp"
#include "common/store/s3/part_budget.hpp"

namespace ptx::store::s3 {

/// Writes the objects of one bucket. Thread-safe.
class ObjectWriter {
 public:
  explicit ObjectWriter(Endpoint& endpoint) : endpoint_(endpoint), budget_(endpoint.session().clock()) {}

  /// ObjectStore::put(). Every request that carries data has its MD5.
  std::optional<Object> put(const NewObject& object, Body& body, const Stop& stop);
  /// ObjectStore::discard_unfinished().
  void discard_unfinished(const std::string& name, const Stop& stop);

 private:
  class Upload;

  Endpoint& endpoint_;
  PartBudget budget_;
  std::atomic<bool> takes_conditions_ = true;
};

}  // namespace ptx::store::s3
