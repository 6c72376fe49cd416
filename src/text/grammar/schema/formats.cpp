#include "text/grammar/schema/formats.h"

#include <fmt/format.h>

#include <map>
#include <mutex>

namespace trivet::json_schema {
namespace {

using Sources = std::map<std::string, std::string>;

/// RFC 3339, without what common parsers refuse: the year 0, leap seconds, and a small "t" or "z".
Sources time_formats() {
  const std::string multiple_of_4 = "(0[48]|[2468][048]|[13579][26])";
  const std::string leap_year = "([0-9]{2}" + multiple_of_4 + "|" + multiple_of_4 + "00)";
  const std::string common_day =
      "((0[1-9]|1[0-2])-(0[1-9]|1[0-9]|2[0-8])|(0[13-9]|1[0-2])-(29|30)|(0[13578]|1[02])-31)";
  const std::string date = "((?!0000)[0-9]{4}-" + common_day + "|" + leap_year + "-02-29)";
  const std::string minute = "([01][0-9]|2[0-3]):[0-5][0-9]";
  const std::string time = minute + R"(:[0-5][0-9](\.[0-9]+)?(Z|[+-])" + minute + ")";
  // As ISO 8601 has it, since pydantic writes a sign and parts of a second.
  const std::string duration = R"(-?P([0-9]+W|(?!$)([0-9]+Y)?([0-9]+M)?([0-9]+D)?)"
                               R"((T(?!$)([0-9]+H)?([0-9]+M)?([0-9]+(\.[0-9]+)?S)?)?))";
  return {{"date", date}, {"time", time}, {"date-time", date + "T" + time}, {"duration", duration}};
}

std::string ipv4_source() {
  const std::string octet = "(25[0-5]|2[0-4][0-9]|1[0-9]{2}|[1-9]?[0-9])";
  return octet + R"((\.)" + octet + "){3}";
}

/// Eight groups, or "::" in place of at least one. An IPv4 address may stand for the last two.
std::string ipv6_source() {
  const std::string group = "[0-9a-fA-F]{1,4}";
  std::string forms = fmt::format("({0}:){{6}}({0}:{0}|{1})", group, ipv4_source());
  for (int before = 0; before <= 7; ++before) {
    forms += before == 0 ? "|::" : fmt::format("|({}:){{{}}}:", group, before);
    const int room = 7 - before;
    const std::string with_ipv4 =
        room >= 2 ? fmt::format("|({}:){{0,{}}}{}", group, room - 2, ipv4_source()) : "";
    if (room > 0) forms += fmt::format("({0}(:{0}){{0,{1}}}{2})?", group, room - 1, with_ipv4);
  }
  return "(" + forms + ")";
}

/// RFC 3986. `more` are the characters that RFC 3987 adds.
std::string uri_source(const std::string& more, bool may_be_relative) {
  const auto character = [&](const std::string& also) {
    return "([A-Za-z0-9._~!$&'()*+,;=" + more + also + "-]|%[0-9a-fA-F]{2})";
  };
  const std::string authority =
      "//(" + character(":") + R"(*@)?(\[)" + ipv6_source() + R"(\]|)" + character("") + "*)(:[0-9]*)?";
  const std::string scheme = "[A-Za-z][A-Za-z0-9+.-]*:";
  const std::string start = may_be_relative ? "(" + scheme + "|(?![^/?#]*:))" : scheme;
  const std::string path = character(":@/") + "*";
  const std::string tail = character(":@/?") + "*";
  return start + "(" + authority + "(/" + path + ")?|(?!//)" + path + R"()(\?)" + tail + ")?(#" + tail + ")?";
}

Sources network_formats() {
  const std::string wide = R"(\u00A0-\uD7FF\uF900-\uFDCF\uFDF0-\uFFEF\u{10000}-\u{1FFFD}\u{20000}-\u{2FFFD})";
  const auto label = [](const std::string& more) {
    return fmt::format("[A-Za-z0-9{0}]([A-Za-z0-9{0}-]{{0,61}}[A-Za-z0-9{0}])?", more);
  };
  // A domain without a dot, or a name in quotes, would fail most validators.
  const auto email = [&](const std::string& more) {
    const std::string word = "[A-Za-z0-9!#$%&'*+/=?^_`{|}~" + more + "-]+";
    return "(?=[^@]{1,64}@)(?=.{1,254}$)" + word + R"((\.)" + word + ")*@" + label(more) + R"((\.)" +
           label(more) + ")+";
  };
  return {{"ipv4", ipv4_source()},
          {"ipv6", ipv6_source()},
          {"ipvanyaddress", ipv4_source() + "|" + ipv6_source()},
          {"hostname", "(?=.{1,253}$)" + label("") + R"((\.)" + label("") + ")*"},
          {"email", email("")},
          {"idn-email", email(wide)},
          {"uri", uri_source("", false)},
          {"uri-reference", uri_source("", true)},
          {"iri", uri_source(wide, false)},
          {"iri-reference", uri_source(wide, true)}};
}

Sources all_formats() {
  const std::string pointer = "(/([^/~]|~[01])*)*";
  const std::string base64 = "([A-Za-z0-9+/]{4})*([A-Za-z0-9+/]{2}([A-Za-z0-9+/]|=)=)?";
  const std::string hex = "[0-9a-fA-F]";
  Sources sources{{"json-pointer", pointer},
                  {"relative-json-pointer", "(0|[1-9][0-9]*)(#|" + pointer + ")"},
                  {"base64", base64},
                  {"regex", "[^]*"},  // The validator checks it.

                  {"uuid", fmt::format("{0}{{8}}(-{0}{{4}}){{3}}-{0}{{12}}", hex)}};
  for (int version = 1; version <= 8; ++version) {  // As pydantic names them.
    sources[fmt::format("uuid{}", version)] =
        fmt::format("{0}{{8}}-{0}{{4}}-{1}{0}{{3}}-[89abAB]{0}{{3}}-{0}{{12}}", hex, version);
  }
  sources.merge(time_formats());
  sources.merge(network_formats());
  return sources;
}

}  // namespace

std::shared_ptr<const regex::Pattern> pattern_of_format(const std::string& format) {
  static const Sources kSources = all_formats();
  static std::mutex mutex;
  static std::map<std::string, std::shared_ptr<const regex::Pattern>> patterns;
  if (!kSources.contains(format)) return nullptr;
  const std::lock_guard lock(mutex);
  std::shared_ptr<const regex::Pattern>& pattern = patterns[format];
  if (!pattern) pattern = regex::Pattern::read("^(" + kSources.at(format) + ")$");
  return pattern;
}

}  // namespace trivet::json_schema
