#include "sender/store/manifests.hpp"

#include "common/base/text.hpp"
#include "common/crypto/primitives.hpp"
#include "sender/store/bookkeeping.hpp"

namespace ptx::sender {

void Manifests::open(const Listing& listing) {
  Session& session = store_.session();
  const store::Location& location = store_.location();
  std::map<std::string_view, std::vector<Entry>> entries;
  std::vector<Root*> added;
  for (const Entry& entry : listing.entries()) {
    const std::string_view name = root_name(entry.path);
    entries[name].push_back(entry);
    if (by_name_.contains(name)) continue;
    const store::Layout layout = store::Layout::of_root(location.kind, location.name, name);
    added.push_back(&by_name_.emplace(name, Root{{store_, layout}}).first->second);
  }
  store::run_in_lanes(session, session.stop(), added.size(), [&](std::size_t i, const Stop& stop) {
    auto& [index, manifest] = *added[i];
    index.refresh({}, true, stop);
    if (!index.fault().empty() && !session.options().overwrite) {
      throw Error(ErrorKind::remote,
                  cat("cannot add to ", quote(location.url()), ", since ", index.fault(),
                      ". Add --overwrite to do without it, or send to a new prefix"),
                  ErrorCode::unreadable_index);
    }
    manifest = index.manifest();
    if (manifest.id == RunId{}) manifest.id = crypto::random<RunId>();
  });
  for (const auto& [name, of_root] : entries) by_name_.find(name)->second.index.group_checkpoints(of_root);
}

void Manifests::save() {
  Session& session = store_.session();
  if (session.options().dry_run) return;
  std::vector<Root*> roots;
  roots.reserve(by_name_.size());
  for (auto& [name, root] : by_name_) roots.push_back(&root);
  store::run_in_lanes(session, session.stop(), roots.size(),
                      [&](std::size_t i, const Stop& stop) { roots[i]->index.save(roots[i]->manifest, true, stop); });
}

void Manifests::for_each(const std::function<void(store::Manifest&, store::Index&)>& visit) {
  for (auto& [name, root] : by_name_) visit(root.manifest, root.index);
}

store::Manifest& Manifests::manifest_for(std::string_view path) {
  return by_name_.find(root_name(path))->second.manifest;
}

const store::Manifest& Manifests::manifest_for(std::string_view path) const {
  return by_name_.find(root_name(path))->second.manifest;
}

std::size_t Manifests::record_count() const {
  std::size_t count = 0;
  for (const auto& [name, root] : by_name_) count += root.manifest.records.size();
  return count;
}

}  // namespace ptx::sender
