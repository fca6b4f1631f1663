// A bucket in memory, and all that can go wrong on the way to it.
#pragma once

#include <iostream>
#include <set>

#include "common/fs/path.hpp"
#include "common/store/crc32c.hpp"
#include "common/store/format.hpp"
#include "tests/simulation/store/turns.hpp"
#include "tests/simulation/world.hpp"
#include "tests/unit/support/memory_store.hpp"

namespace ptx::test {

/// Thrown through ptx, which catches only its own errors.
struct Death : std::exception {};

class Cloud final : public Clock {
 public:
  enum class Provider : std::uint8_t {
    generations,  ///< As Cloud Storage: checksums, and conditions on writes and deletions.
    etags,        ///< As S3: a version follows from the bytes, and only writes have conditions.
    careless,     ///< The same with no conditions at all.
  };

  Cloud(Dice& dice, Counts& counts, bool is_traced) : dice_(dice), counts_(counts), is_traced_(is_traced) {}

  [[nodiscard]] Instant now() const override { return Instant(time); }
  void sleep(Duration duration, const Stop& /*stop*/) override { time += duration; }

  template <typename... Parts>
  void trace(const Parts&... parts) const {
    if (is_traced_) std::cout << cat(parts...) << '\n';
  }

  void happen(const std::string& who, const std::string& what) {
    ++counts_[what];
    trace(who, ": ", what);
  }

  /// What comes before each request. Most races need a pause between a look and a write.
  void reach(const std::string& who, bool writes = false) {
    time += 1s;
    ++counts_["requests"];
    if (strikes(writes ? pauses_ : 10 * pauses_)) {
      happen(who, "pauses of a day");
      may_be_late = true;
      time += 25h;
      turns.pass(dice_.below(150));
    }
    turns.pass(dice_.one_in(writes ? 8 : 50) ? dice_.below(60) : 0);
    if (!stalled_.empty() && dice_.one_in(patience_)) land(dice_.below(stalled_.size()));
    if (!is_over && !strikes(deaths_)) return;
    happen(who, "deaths");
    throw Death();
  }

  /// As the backends do, it repeats a request that gets no answer. `request` may also be carried out much later.
  void write(const std::string& who, Session& session, const std::function<void()>& request) {
    for (reach(who, true); strikes(stalls_); reach(who, true)) {
      ++session.unanswered_writes();
      const bool stalls = dice_.one_in(2);
      happen(who, stalls ? "stalled requests" : "lost answers");
      may_be_late = may_be_late || stalls;
      stalls ? stalled_.push_back(request) : request();
      if (deaths_ != 0 && dice_.one_in(3)) throw Death();
    }
    request();
  }

  std::optional<store::Object> put(const std::string& who, const store::NewObject& object, const Bytes& bytes) {
    const auto old = bucket.objects.find(object.name);
    const bool is_new = old == bucket.objects.end();
    const bool is_refused =
        provider != Provider::careless && object.replaces != (is_new ? "" : old->second.first.version);
    if (is_traced_) trace(who, is_refused ? " may not put " : " puts ", describe(object.name, bytes));
    if (is_refused) return std::nullopt;
    store::Object stored{object.name, to_hex(hash_of(bytes)), bytes.size()};
    stored.updated_ns = time.count();
    if (provider == Provider::generations) {
      stored.version = cat(++bucket.writes);
      stored.crc32c = store::crc32c(bytes);
    }
    bucket.objects[object.name] = {stored, bytes};
    if (who == "the owner" || fs::name_of(object.name).starts_with("claim-")) owner_has_cut_in_ = who == "the owner";
    if (fs::name_of(object.name) == "trainer_state.json")
      is_cut_off[std::string(fs::parent_of(object.name))] = owner_has_cut_in_;
    on_change();
    return stored;
  }

  void remove(const std::string& who, const store::Object& object) {
    const auto old = bucket.objects.find(object.name);
    if (old == bucket.objects.end()) return;
    if (provider == Provider::generations && old->second.first.version != object.version) return;
    if (is_traced_) trace(who, " deletes ", describe(object.name, old->second.second));
    deleters[std::string(fs::parent_of(object.name))].insert(who);
    owner_has_cut_in_ = owner_has_cut_in_ || who == "the owner";
    bucket.objects.erase(old);
    on_change();
  }

  /// Whether anyone else has deleted from the folder.
  bool had_rival(const std::string& who, const std::string& folder) {
    return deleters[folder].size() > deleters[folder].count(who);
  }

  /// What has stalled lands, and nothing more goes wrong.
  void calm_down() {
    deaths_ = stalls_ = pauses_ = 0;
    while (!stalled_.empty()) land(0);
  }

 private:
  /// A third of the seeds go without each kind of mishap, since one can hide what another would do.
  unsigned draw_odds(unsigned usual) { return dice_.one_in(3) ? 0 : usual / 2 + dice_.below(usual); }
  bool strikes(unsigned odds) { return odds != 0 && dice_.one_in(odds); }

  void land(std::size_t place) {
    if (dice_.one_in(3)) time += 25h;
    const std::function<void()> request = std::move(stalled_[place]);
    stalled_.erase(stalled_.begin() + static_cast<std::ptrdiff_t>(place));
    trace("a stalled request lands:");
    request();
  }

  /// For the trace, which spells out a plain record.
  static std::string describe(const std::string& name, Bytes bytes) {
    const auto brief = [](const auto& id) { return to_hex(id).substr(0, 4); };
    const std::optional<store::LabelledName> labelled = store::LabelledName::parse(fs::name_of(name));
    if (!labelled || labelled->is_sealed) return cat(name.substr(0, 56), " (", brief(hash_of(bytes)), ')');
    const store::Record record = store::decode_record(bytes, store::decode_label(*labelled, {}), {});
    std::string text = cat(fs::name_of(name).substr(0, fs::name_of(name).find('-')), ' ', brief(record.id()), " #",
                           record.label.number);
    if (record.is(store::RecordKind::commit)) text += cat(" under ", brief(record.claim));
    if (record.row) text += cat(" branch ", brief(record.branch), ':', record.label.sequence);
    for (const store::Tag& target : record.targets) text += cat(" -", brief(target));
    for (const store::StoredFile& file : record.files) {
      if (file.content)
        text += cat(' ', file.entry.path.substr(4), file.content->is_hidden ? '@' : '=', brief(file.content->id));
    }
    return text;
  }

  Dice& dice_;
  Counts& counts_;
  bool is_traced_;
  unsigned deaths_ = draw_odds(150);
  unsigned stalls_ = draw_odds(20);
  unsigned pauses_ = draw_odds(30);
  unsigned patience_ = 20 + dice_.below(150);  ///< About how many requests overtake one that has stalled.
  std::vector<std::function<void()>> stalled_;
  bool owner_has_cut_in_ = false;  ///< Since the last claim.

 public:
  const Provider provider = static_cast<Provider>(dice_.below(3));
  Turns turns{dice_, 2 + dice_.below(16)};
  MemoryStore::Bucket bucket;
  std::chrono::nanoseconds time = 24h * 365 * 50;  ///< By the store's clock.
  std::function<void()> on_change;
  std::map<std::string, std::set<std::string>> deleters;  ///< By folder, as are the next two.
  std::map<std::string, std::string> last_copier;
  std::map<std::string, bool> is_cut_off;  ///< Whether the owner wrote between a claim and the marker there.
  bool may_be_late = false;                ///< Whether a request may have been, or may yet be, overtaken by a day.
  bool is_over = false;                    ///< Everyone dies at the next request.
};

/// One process's way to the cloud.
class CloudStore final : public store::ObjectStore {
 public:
  CloudStore(Cloud& cloud, std::string who, const std::string& name, Session& session)
      : ObjectStore({store::Kind::s3, "memory", name}, session),
        cloud_(cloud),
        who_(std::move(who)),
        memory_(cloud.bucket, name, session) {}

  /// Whether it has begun to put or remove anything.
  [[nodiscard]] bool has_written() const { return has_written_; }

  void greet(store::Action /*purpose*/) override {}

  std::optional<store::Object> stat(const std::string& name, const Stop& stop) override {
    cloud_.reach(who_);
    return memory_.stat(name, stop);
  }

  void list(const store::ListQuery& query, const std::function<void(store::Object)>& visit, const Stop& stop) override {
    cloud_.reach(who_);
    cloud_.trace("  ", who_, " lists ", fs::name_of(query.folder), query.after.empty() ? "" : " from ",
                 fs::name_of(query.after));
    memory_.list(query, visit, stop);
  }

  void read(std::span<const store::Read> reads, const Stop& stop) override {
    for (const store::Read& read : reads) {
      cloud_.reach(who_);
      memory_.read({&read, 1}, stop);
    }
  }

  std::optional<store::Object> put(const store::NewObject& object, store::Body& body, const Stop& /*stop*/) override {
    has_written_ = true;
    Bytes bytes;
    body.copy(0, body.size(), bytes);
    const auto answer = std::make_shared<std::optional<store::Object>>();
    cloud_.write(who_, session(),
                 [answer, object, bytes, &cloud = cloud_, who = who_] { *answer = cloud.put(who, object, bytes); });
    return *answer;
  }

  std::optional<store::Object> copy(const store::Object& object, const std::string& name, const Stop& stop) override {
    cloud_.last_copier[std::string(fs::parent_of(name))] = who_;
    return ObjectStore::copy(object, name, stop);
  }

  void remove(const store::Object& object, const Stop& /*stop*/) override {
    has_written_ = true;
    cloud_.write(who_, session(), [object, &cloud = cloud_, who = who_] { cloud.remove(who, object); });
  }

 private:
  Cloud& cloud_;
  std::string who_;
  MemoryStore memory_;
  bool has_written_ = false;
};

}  // namespace ptx::test
