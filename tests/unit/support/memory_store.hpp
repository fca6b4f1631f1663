#pragma once

#include <map>
#include <mutex>

#include "common/base/text.hpp"
#include "common/store/object_store.hpp"

namespace ptx::test {

/// The least that a store may offer: no checksum, no digest and no attributes.
class MemoryStore final : public store::ObjectStore {
 public:
  struct Bucket {
    std::recursive_mutex mutex;
    std::map<std::string, std::pair<store::Object, Bytes>> objects;
    std::uint64_t writes = 0;              ///< With deletions.
    std::optional<std::uint64_t> dies_at;  ///< That write throws, and so does each later one.
    std::int64_t time_ns = 0;              ///< Dates what is written.
    /// By name: what happens, once, just before that object is put.
    std::map<std::string, std::function<void()>> interludes;
    std::uint64_t bytes_written = 0;
    std::uint64_t bytes_read = 0;
    std::uint64_t names_listed = 0;
  };

  MemoryStore(Bucket& bucket, std::string name, Session& session)
      : ObjectStore({store::Kind::s3, "memory", std::move(name)}, session), bucket_(bucket) {}

  void greet(store::Action /*purpose*/) override {}

  std::optional<store::Object> stat(const std::string& name, const Stop& /*stop*/) override {
    const std::lock_guard lock(bucket_.mutex);
    const auto found = bucket_.objects.find(name);
    return found == bucket_.objects.end() ? std::nullopt : std::optional(found->second.first);
  }

  void list(const store::ListQuery& query, const std::function<void(store::Object)>& visit,
            const Stop& /*stop*/) override {
    const std::lock_guard lock(bucket_.mutex);
    const std::string prefix = query.folder.empty() ? "" : query.folder + '/';
    for (auto next = bucket_.objects.lower_bound(std::max(prefix, query.after));
         next != bucket_.objects.end() && next->first.starts_with(prefix);) {
      const std::size_t slash = query.is_shallow ? next->first.find('/', prefix.size()) : std::string::npos;
      ++bucket_.names_listed;
      visit(slash == std::string::npos ? next->second.first : store::Object{next->first.substr(0, slash + 1)});
      next = slash == std::string::npos ? std::next(next)
                                        : bucket_.objects.lower_bound(next->first.substr(0, slash) + '0');
    }
  }

  void read(std::span<const store::Read> reads, const Stop& stop) override {
    for (const store::Read& read : reads) {
      stop.check();
      const std::lock_guard lock(bucket_.mutex);
      if (stat(read.object->name, stop).value_or(store::Object()).version != read.object->version) {
        if (!read.on_refusal) throw gone();
        read.on_refusal(gone());
        continue;
      }
      bucket_.bytes_read += read.end - read.begin;
      read.sink(ByteView(bucket_.objects.at(read.object->name).second).subspan(read.begin, read.end - read.begin));
    }
  }

  std::optional<store::Object> put(const store::NewObject& object, store::Body& body, const Stop& stop) override {
    Bytes bytes;
    body.copy(0, body.size(), bytes);
    const std::lock_guard lock(bucket_.mutex);
    if (const auto interlude = bucket_.interludes.extract(object.name)) interlude.mapped()();
    if (stat(object.name, stop).value_or(store::Object()).version != object.replaces) return std::nullopt;
    count_write();
    bucket_.bytes_written += bytes.size();
    auto& stored = bucket_.objects[object.name];
    stored.first = {object.name, cat(bucket_.writes), body.size()};
    stored.first.updated_ns = bucket_.time_ns;
    stored.second = std::move(bytes);
    return stored.first;
  }

  void remove(const store::Object& object, const Stop& /*stop*/) override {
    const std::lock_guard lock(bucket_.mutex);
    count_write();
    bucket_.objects.erase(object.name);
  }

 private:
  static store::Refusal gone() { return {store::Refusal::Cause::gone, "it has gone"}; }

  void count_write() {
    if (bucket_.dies_at && bucket_.writes >= *bucket_.dies_at) throw Error(ErrorKind::remote, "the machine has died");
    ++bucket_.writes;
  }

  Bucket& bucket_;
};

}  // namespace ptx::test
