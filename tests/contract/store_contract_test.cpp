// What every ObjectStore must do.
#include <gtest/gtest.h>

#include <set>

#include "common/base/text.hpp"
#include "common/crypto/primitives.hpp"
#include "common/store/compare.hpp"
#include "tests/contract/rig.hpp"

namespace ptx::store {
namespace {

using Names = std::set<std::string>;

Bytes random_bytes(std::size_t size) {
  Bytes bytes(size);
  crypto::fill_random(bytes);
  return bytes;
}

/// Its source fails near the end.
class FailingBody final : public Body {
 public:
  explicit FailingBody(std::uint64_t size) : Body(size) {}

 private:
  Block load(std::uint64_t offset) override {
    if (offset + kMiB >= size()) throw Error(ErrorKind::storage, "the source has changed");
    return {offset - offset % kMiB, block_};
  }

  Bytes block_ = Bytes(kMiB);
};

class StoreContract : public testing::Test {
 protected:
  [[nodiscard]] std::string name(std::string_view inner) const { return cat(store->location().name, '/', inner); }

  std::optional<Object> put(std::string_view inner, const Bytes& bytes, const Version& replaces = "") {
    MemoryBody body(bytes);
    return store->put({name(inner), replaces}, body, stop);
  }

  Bytes read(const Object& object, std::uint64_t begin, std::uint64_t end) {
    Bytes bytes;
    read_range(*store, {&object, begin, end, [&](ByteView more) { append(bytes, more); }}, stop);
    return bytes;
  }

  Names list(std::string_view folder, bool is_shallow = false, std::string_view after = "") {
    Names names;
    store->list(
        {name(folder), is_shallow, after.empty() ? "" : name(after)},
        [&](const Object& object) { names.insert(object.name.substr(name("").size())); }, stop);
    return names;
  }

  Options options;
  RealClock clock;
  Session session{options, clock};
  Stop stop;
  std::unique_ptr<ObjectStore> store = contract::open_store(to_hex(crypto::random<RunId>()), Action::write, session);
};

TEST_F(StoreContract, WhatIsPutIsFoundListedAndReadAtAnySize) {
  for (const std::size_t size : std::initializer_list<std::size_t>{0, 1, 5 * kMiB, 10 * kMiB + 1}) {
    const Bytes bytes = random_bytes(size);
    const Object object = put(cat(size, "/a"), bytes).value();
    EXPECT_EQ(object.size, size);
    EXPECT_EQ(store->stat(object.name, stop).value().version, object.version);
    std::vector<Version> listed;
    store->list({name(cat(size))}, [&](const Object& found) { listed.push_back(found.version); }, stop);
    EXPECT_EQ(listed, std::vector{object.version});
    EXPECT_TRUE(read(object, 0, size) == bytes);
    EXPECT_TRUE(text_of(read(object, size / 3, size / 2)) == text_of(bytes).substr(size / 3, size / 2 - size / 3));
  }
}

TEST_F(StoreContract, WhatIsAbsentIsNoError) {
  put("folder/a", {1});
  for (const char* absent : {"b", "folder", "folder/a/b"}) EXPECT_FALSE(store->stat(name(absent), stop)) << absent;
  EXPECT_FALSE(store->stat("", stop));
  EXPECT_EQ(list("fold"), Names{});
  store->discard_unfinished(name("b"), stop);
}

TEST_F(StoreContract, NamesComeBackAsTheyWent) {
  const Names names{"d/ a+b=c&d?e#f%20 ", "d/<x>\"'", "d/\u00e9\u65e5\U0001F600", "d/~*:;,@$!"};
  for (const std::string& inner : names) EXPECT_EQ(read(put(inner, {7}).value(), 0, 1), Bytes{7});
  EXPECT_EQ(list("d"), names);
}

TEST_F(StoreContract, AListMayBeShallowOrStartLate) {
  for (const char* inner : {"d/a", "d/b/1", "d/b/2/x", "d/c", "d/e/1", "d/f", "dd"}) put(inner, {1});
  EXPECT_EQ(list("d"), (Names{"d/a", "d/b/1", "d/b/2/x", "d/c", "d/e/1", "d/f"}));
  EXPECT_EQ(list("d", true), (Names{"d/a", "d/b/", "d/c", "d/e/", "d/f"}));
  const Names late = list("d", true, "d/bz");
  EXPECT_TRUE(late.contains("d/c") && late.contains("d/f"));
}

TEST_F(StoreContract, AReadNeverMixesInAnotherVersion) {
  const Object old = put("a", {1, 2, 3}).value();
  const Object now = put("a", {4, 5, 6, 7}, old.version).value();
  EXPECT_NE(now.version, old.version);
  std::vector<Refusal::Cause> causes;
  Bytes bytes;
  const Sink sink = [&](ByteView more) { append(bytes, more); };
  const auto note = [&](const Refusal& refusal) { causes.push_back(refusal.cause()); };
  store->read(std::array{Read{&old, 0, 3, sink, note}, Read{&now, 1, 3, sink, note}}, stop);
  EXPECT_EQ(bytes, (Bytes{5, 6}));
  EXPECT_EQ(causes, std::vector{Refusal::Cause::gone});
  EXPECT_THROW(read(old, 0, 3), Refusal);
}

TEST_F(StoreContract, ALargePutLeavesAnObjectThatItDidNotExpect) {
  const Object there = put("a", {1}).value();
  EXPECT_FALSE(put("a", random_bytes(6 * kMiB)));
  EXPECT_EQ(store->stat(name("a"), stop).value().version, there.version);
}

TEST_F(StoreContract, APutThatFailsLeavesNothing) {
  FailingBody body(12 * kMiB);
  EXPECT_THROW(store->put({name("d/a")}, body, stop), Error);
  EXPECT_EQ(list("d"), Names{});
}

TEST_F(StoreContract, OnlyTheSameBytesPassForTheSame) {
  for (const std::size_t size : std::initializer_list<std::size_t>{9, 6 * kMiB}) {
    Bytes bytes = random_bytes(size);
    put(cat(size), bytes);
    const Object object = store->stat(name(cat(size)), stop).value();
    EXPECT_TRUE(has_same_bytes(*store, object, MemoryBody(bytes).reader(), stop));
    bytes.back() ^= 1U;
    EXPECT_FALSE(has_same_bytes(*store, object, MemoryBody(bytes).reader(), stop));
  }
}

TEST_F(StoreContract, ACopyReplacesNothingAndOutlivesItsOriginal) {
  const Object original = put("d/a b+", {1, 2}).value();
  const Object copy = store->copy(original, name("d/c"), stop).value();
  EXPECT_FALSE(store->copy(put("x", {3}).value(), name("d/c"), stop));
  store->remove(original, stop);
  store->remove(original, stop);
  EXPECT_EQ(list("d"), Names{"d/c"});
  EXPECT_EQ(read(copy, 0, 2), (Bytes{1, 2}));
}

}  // namespace
}  // namespace ptx::store
