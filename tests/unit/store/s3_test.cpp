#include <gtest/gtest.h>

#include "common/base/text.hpp"
#include "common/store/s3/endpoint.hpp"
#include "common/store/s3/etag.hpp"
#include "common/store/s3/part_window.hpp"

namespace ptx::store::s3 {
namespace {

/// Signs as the examples in Amazon's "Signature Calculations for the Authorization Header" do.
std::string signature_of(std::string method, std::string_view target, http::Headers headers,
                         std::string_view body = "") {
  http::Request request{std::move(method), cat("https://examplebucket.s3.amazonaws.com", target), std::move(headers)};
  sign(request, sha256_hex(bytes_of(body)), {"AKIAIOSFODNN7EXAMPLE", "wJalrXUtnFEMI/K7MDENG/bPxRfiCYEXAMPLEKEY"},
       "us-east-1", std::chrono::sys_days(std::chrono::year(2013) / 5 / 24));
  const std::string& authorization = request.headers.back().second;
  return authorization.substr(authorization.rfind('=') + 1);
}

TEST(S3Signature, MatchesAmazonsExamples) {
  EXPECT_EQ(signature_of("GET", "/test.txt", {{"Range", "bytes=0-9"}}),
            "f0e8bdb87c964420e857bd35b5d6ed310bd44f0170aba48dd91039c6036bdb41");
  EXPECT_EQ(signature_of("PUT", encode_path("/test$file.text"),
                         {{"Date", "Fri, 24 May 2013 00:00:00 GMT"}, {"x-amz-storage-class", "REDUCED_REDUNDANCY"}},
                         "Welcome to Amazon S3."),
            "98ad721746da40c64f1a55b78f14c238d841ea1380cd77a1b5971af0ece108bd");
  EXPECT_EQ(signature_of("GET", "/?" + encode_query({{"lifecycle", ""}}), {}),
            "fea454ca298b7da1c68078a5d1bdbfbbe0d65c699e0f91ac7a200a0136783543");
  EXPECT_EQ(signature_of("GET", "/?" + encode_query({{"prefix", "J"}, {"max-keys", "2"}}), {}),
            "34b48302e7b5fa45bde8084f4b7868a86f0a534bc59db6670ed5711ef69dc6f7");
}

Settings settings_of(std::map<std::string, std::string> variables, std::string_view credentials = "",
                     std::string_view config = "") {
  return resolve_settings([&](const char* name) { return variables[name]; }, {std::string(credentials), "credentials"},
                          {std::string(config), "config"});
}

TEST(S3Settings, TheEnvironmentWinsOverTheProfile) {
  const char* credentials =
      "\uFEFF[default]\r\naws_access_key_id=a\r\n# aws_access_key_id=x\r\nAWS_SECRET_ACCESS_KEY = b=\r\n[r2]\n  "
      "aws_access_key_id = c\n  aws_secret_access_key = d";
  const char* config =
      "[default]\nregion = eu-west-1\n[profile r2]\nservices = mine\nendpoint_url = https://no\n[services mine]\nsts "
      "=\n  endpoint_url = https://no\ns3 =\n  endpoint_url = s3.hf.co/me/\n";
  EXPECT_EQ(settings_of({}, credentials, config).keys.secret_key, "b=");
  EXPECT_EQ(settings_of({}, credentials, config).region, "eu-west-1");
  const Settings named = settings_of({{"AWS_PROFILE", "r2"}}, credentials, config);
  EXPECT_EQ(named.keys.access_key, "c");
  EXPECT_EQ(named.endpoint, "https://s3.hf.co/me");
  const Settings set = settings_of({{"AWS_ACCESS_KEY_ID", " 'e'\n"},
                                    {"AWS_SECRET_ACCESS_KEY", "f"},
                                    {"AWS_ENDPOINT_URL", "http://no"},
                                    {"AWS_ENDPOINT_URL_S3", "http://h:9"}},
                                   credentials, config);
  EXPECT_EQ(set.keys.access_key, "e");
  EXPECT_EQ(set.endpoint, "http://h:9");
}

TEST(S3Settings, RefusesWhatCannotWork) {
  EXPECT_THROW(settings_of({{"AWS_PROFILE", "absent"}}), Error);
  EXPECT_THROW(settings_of({{"AWS_ACCESS_KEY_ID", "a"}}), Error);
  EXPECT_THROW(settings_of({{"AWS_ACCESS_KEY_ID", "a\nb"}, {"AWS_SECRET_ACCESS_KEY", "c"}}), Error);
  EXPECT_THROW(settings_of({{"AWS_ENDPOINT_URL", "https://key:secret@host"}}), Error);
}

TEST(S3Endpoint, ADottedBucketGoesInThePath) {
  const Options options;
  RealClock clock;
  Session session(options, clock);
  const auto url_of = [&](const char* bucket, const Command& command) {
    return Endpoint({Kind::s3, bucket}, {.region = "eu-west-1"}, session).request(command).url;
  };
  EXPECT_EQ(url_of("plain", {.name = "a b/c+"}), "https://plain.s3.eu-west-1.amazonaws.com/a%20b/c%2B");
  EXPECT_EQ(url_of("plain", {.query = {{"uploads", ""}}}), "https://plain.s3.eu-west-1.amazonaws.com/?uploads=");
  EXPECT_EQ(url_of("a.b", {.name = "c"}), "https://s3.eu-west-1.amazonaws.com/a.b/c");
}

TEST(S3Xml, DecodesKeysOnlyIfTheServerSaysThatItEncodedThem) {
  const auto key_in = [](std::string_view more) {
    return parse_objects(cat("<ListBucketResult>", more,
                             "<Contents><Key>a+%2B&amp;</Key><ETag>&#34;e&#34;</ETag><Size>1</Size></Contents></"
                             "ListBucketResult>"))
        .value()
        .objects.at(0);
  };
  EXPECT_EQ(key_in("").name, "a+%2B&");
  EXPECT_EQ(key_in("<EncodingType>url</EncodingType>").name, "a +&");
  EXPECT_EQ(key_in("").version, "e");
}

TEST(S3Xml, ACutDocumentIsNone) {
  const std::string whole = " \n<CompleteMultipartUploadResult><ETag>\"e-2\"</ETag></CompleteMultipartUploadResult>";
  EXPECT_EQ(parse_new_version(whole), "e-2");
  for (std::size_t size = 0; size < whole.size(); ++size)
    EXPECT_FALSE(parse_new_version(whole.substr(0, size))) << size;
  EXPECT_FALSE(parse_objects("<html></html>"));
}

TEST(S3Parts, AreAsSmallAsTheLimitOfTenThousandAllows) {
  EXPECT_EQ(part_size_for(50'000 * kMiB), 5 * kMiB);
  EXPECT_EQ(part_size_for(50'000 * kMiB + 1), 6 * kMiB);
}

/// After ten seconds of a link that carries so much each second.
PartWindow window_after(std::uint64_t rate, Duration wait) {
  PartWindow window;
  window.note_wait(wait);
  window.note_wait(10 * wait);
  for (Duration time = 1ms; time <= 10s; time += 1ms) window.note_sent(Instant(time), rate / 1000);
  return window;
}

TEST(PartWindow, IsWideOnlyWhereTheLinkIsBothFastAndFar) {
  const Instant now(10s);
  EXPECT_EQ(window_after(100 * kMiB, 10ms).lanes(now, 5 * kMiB), 4);
  EXPECT_EQ(window_after(280 * kKiB, 2s).lanes(now, 5 * kMiB), 4);
  EXPECT_EQ(window_after(50 * kMiB, 800ms).lanes(now, 5 * kMiB), 20);
  EXPECT_EQ(window_after(50 * kMiB, 800ms).bytes(now) / kMiB, 120);
  EXPECT_EQ(window_after(50 * kMiB, 800ms).bytes(now + 1s), 40 * kMiB);
  EXPECT_EQ(window_after(kGiB, 800ms).lanes(now, 5 * kMiB), 48);
  EXPECT_EQ(window_after(kGiB, 800ms).bytes(now), 240 * kMiB);
}

TEST(PartWindow, WidensBeforeTheFirstAnswerFromAFarBucket) {
  PartWindow window;
  window.note_round_trip(300ms);
  window.note_sent(Instant(1s), 20 * kMiB);
  EXPECT_EQ(window.lanes(Instant(1500ms), 5 * kMiB), 12);
  window.note_round_trip(1ms);
  EXPECT_EQ(window.lanes(Instant(1500ms), 5 * kMiB), 4);
}

TEST(PartWindow, NarrowsWithEachLostPartAndWidensWithWhatIsStored) {
  const Instant now(10s);
  PartWindow window = window_after(kGiB, 800ms);
  window.note_stored(2 * kGiB);
  window.note_cut();
  EXPECT_EQ(window.bytes(now), 128 * kMiB);
  for (int parts = 0; parts < 10; ++parts) window.note_cut();
  EXPECT_EQ(window.bytes(now), 10 * kMiB);
  window.note_stored(399 * kMiB);
  EXPECT_EQ(window.bytes(now), 50 * kMiB);
}

TEST(S3Etag, ProvesOnlyTheBytesThatItWasMadeOf) {
  MemoryBody zeros(Bytes(9 * kMiB));
  EXPECT_TRUE(etag_fits({.version = "d126ef08817d0490e207e456cb0ae080-2", .size = zeros.size()}, zeros.reader()));
  EXPECT_TRUE(etag_fits({.version = "93b885adfe0da089cdf634904fd59f71", .size = 1}, zeros.reader()));
  EXPECT_FALSE(etag_fits({.version = "93b885adfe0da089cdf634904fd59f71", .size = 2}, zeros.reader()));
  EXPECT_FALSE(etag_fits({.version = "opaque", .size = 1}, zeros.reader()));
}

}  // namespace
}  // namespace ptx::store::s3
