#include <gtest/gtest.h>

#include "common/store/hub/answers.hpp"
#include "common/store/object_store.hpp"
#include "common/store/web/link.hpp"

namespace ptx::store {
namespace {

web::Link after_redirect(const std::string& from, const std::string& location) {
  web::Link link{from, {{"Authorization", "Bearer x"}}};
  EXPECT_TRUE(link.follow({302, {{"location", location}}}));
  return link;
}

std::string hash_of_abc(FileDigest::Kind kind) {
  crypto::FileHasher hasher(kind, 3);
  hasher.update(bytes_of("a"));
  hasher.update(bytes_of("bc"));
  return hasher.finish().hex;
}

TEST(FileDigest, AgreesWithMd5sumSha256sumAndGit) {
  EXPECT_EQ(hash_of_abc(FileDigest::Kind::md5), "900150983cd24fb0d6963f7d28e17f72");
  EXPECT_EQ(hash_of_abc(FileDigest::Kind::sha256), "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad");
  EXPECT_EQ(hash_of_abc(FileDigest::Kind::git_sha1), "f2ba8f84ab5c1bce84a7b441cb1959cfc7093b7f");
  EXPECT_EQ(hash_of_abc(FileDigest::Kind::git_sha256),
            "c1cf6e465077930e88dc5136641d402f72a229ddd996f627d60e9639eaba35a6");
}

TEST(Link, CredentialsStayWithOneSchemeHostAndPort) {
  for (const char* same : {"/b", "b?c", "http://HOST:80/b", "//host/b"})
    EXPECT_EQ(after_redirect("http://host/a", same).credentials.size(), 1U) << same;
  for (const char* other : {"https://host/b", "http://host:81/b", "//cdn.host/b", "http://host@evil/b"})
    EXPECT_TRUE(after_redirect("http://host/a", other).credentials.empty()) << other;
  EXPECT_EQ(after_redirect("https://me:pw@host/a", "//cdn/b").url, "https://cdn/b");
  EXPECT_EQ(after_redirect("https://me:pw@host/a", "https://host/b?c").url, "https://me:pw@host/b?c");
}

TEST(Link, ASignedLocationIsKeptByteForByte) {
  const std::string location = "https://cdn/a/../%7e%2F?x=a%2fb+c&y=~";
  const http::Request request = after_redirect("https://host/a", location).request();
  EXPECT_EQ(request.url, location);
  EXPECT_TRUE(request.keeps_path);
}

TEST(Link, LeadsNeitherOutOfHttpsNorOffTheWeb) {
  EXPECT_THROW(after_redirect("HTTPS://host/a", "http://host/a"), Refusal);
  EXPECT_THROW(after_redirect("http://host/a", "ftp://host/a"), Refusal);
}

TEST(Link, AWeakETagPinsNothing) {
  web::Link link;
  link.arrive({200, {{"etag", "W/\"1\""}}});
  EXPECT_EQ(link.has_version({206, {{"etag", "W/\"1\""}}}), std::nullopt);
  link.arrive({200, {{"etag", "W/\"1\""}, {"last-modified", "Monday"}}});
  EXPECT_EQ(link.has_version({206, {{"last-modified", "Monday"}}}), true);
  EXPECT_EQ(link.has_version({206, {}}), false);
}

TEST(HubAddress, APageLeadsToTheSameFiles) {
  const auto address = [](std::string_view path) { return hub::address_of_page("huggingface.co", path).value_or(""); };
  EXPECT_EQ(address("a/b.git"), "hf://a/b");
  EXPECT_EQ(address("a/b/resolve/main/c%20d/e"), "hf://a/b/c d/e");
  EXPECT_EQ(hub::Address::parse(address("datasets/a/b/tree/refs/convert/parquet/c@d/")),
            (hub::Address{true, "a", "b", "refs/convert/parquet", "c@d"}));
  for (const char* path : {"", "a", "docs/hub", "a/b/discussions/3"}) EXPECT_EQ(address(path), "") << path;
  EXPECT_EQ(hub::address_of_page("s3.hf.co", "a/b"), std::nullopt);
}

TEST(HubAddress, CannotLeaveItsFolderInTheCache) {
  for (const char* url : {"hf://../b", "hf://a/..", "hf://a/b@..", "hf://a/b@..%2F..%2Fc", "hf://a/b@"})
    EXPECT_THROW(hub::Address::parse(url), Error) << url;
  EXPECT_EQ(hub::Address::parse("hf://a/b/../../c").path, "c");
}

TEST(HubAnswers, AMaskedHashOfALargeFileIsNoHash) {
  const std::string entry = R"([{"type": "file", "path": "a", "size": 3, "oid": ")" + std::string(40, 'f') + '"';
  EXPECT_EQ(hub::parse_tree(entry + "}]").value().at(0).digest.kind, FileDigest::Kind::git_sha1);
  EXPECT_FALSE(hub::parse_tree(entry + R"(, "lfs": {"oid": "****"}}])").value().at(0).digest);
  for (const char* bad : {"", "{}", "[1]", R"([{"path": "a"}])", R"([{"path": "a", "size": -1}])"})
    EXPECT_FALSE(hub::parse_tree(bad)) << bad;
}

}  // namespace
}  // namespace ptx::store
