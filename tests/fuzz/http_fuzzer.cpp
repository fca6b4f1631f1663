// The parts of HTTP that Beast and libcurl leave to ptx: a request's target, a browser's form, and a download's name.
#include <algorithm>

#include "common/base/text.hpp"
#include "common/plain/headers.hpp"
#include "relay/form_reader.hpp"
#include "relay/http_syntax.hpp"
#include "tests/fuzz/require.hpp"

namespace {

using ptx::fuzz::require;
using ptx::relay::FormReader;
using ptx::relay::RequestParser;

bool is_printable_ascii(std::string_view text) {
  return std::all_of(text.begin(), text.end(), [](char letter) { return letter >= ' ' && letter <= '~'; });
}

std::string read_form(std::string_view boundary, std::string_view body, std::size_t step) {
  FormReader reader(boundary);
  std::string content;
  for (std::size_t at = 0; at < body.size(); at += step) content += reader.feed(body.substr(at, step));
  return content;
}

void parse_request(ptx::Bytes input) {
  RequestParser parser;
  const std::size_t head = parser.parse_head(input);
  if (parser.state() != RequestParser::State::body && parser.state() != RequestParser::State::done) return;
  const ptx::relay::Request& request = parser.request();
  require(is_printable_ascii(request.path()), "a path is safe to echo");
  require(request.parameter("n").value_or("").size() < request.target.size(), "a parameter is part of the target");

  const RequestParser::BodyStep step = parser.parse_body(ptx::MutableByteView(input).subspan(head));
  require(step.content.size() <= step.used && head + step.used <= input.size(), "a body lies within its input");
  const std::optional<std::string> boundary = ptx::relay::form_boundary(request);
  if (!boundary) return;
  const std::string_view body = ptx::text_of(step.content);
  const std::string content = read_form(*boundary, body, body.size());
  require(body.find(content) != std::string_view::npos, "a form's file is one run of its body");
  require(content == read_form(*boundary, body, 1), "a form reads the same however it is split");
}

void parse_disposition(std::string_view text) {
  require(ptx::plain::name_in_disposition(text) != "", "a download's name is never empty");
  const std::string header = ptx::plain::disposition_of(text);
  require(is_printable_ascii(header), "no name breaks out of its header");
  require(ptx::plain::name_in_disposition(header).value_or("") == text, "every name survives a round trip");
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  parse_request({data, data + size});
  parse_disposition(ptx::text_of({data, size}));
  return 0;
}
