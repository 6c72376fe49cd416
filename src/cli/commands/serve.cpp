#include <algorithm>
#include <climits>
#include <memory>
#include <string>
#include <vector>

#include "base/comma_list.h"
#include "base/text_file.h"
#include "cli/commands/commands.h"
#include "cli/flags/draft_flags.h"
#include "cli/flags/engine_flags.h"
#include "cli/flags/sampling_flags.h"
#include "cli/flags/single_dash.h"
#include "cli/flags/template_flags.h"
#include "server/http/server.h"
#include "server/router.h"

namespace trivet {
namespace {

constexpr int kDefaultSequences = 4;

struct ServeFlags {
  EngineFlags engine;
  SamplingFlags sampling;
  DraftFlags draft;
  TemplateFlags chat_template;
  ServingOptions serving{.max_waiting = 128};
  RouterOptions routing;
  std::string host = "127.0.0.1";
  int port = 8080;
};

void serve(ServeFlags& flags) {
  if (flags.draft.is_given() && flags.engine.options().deterministic)
    throw CLI::ValidationError(
        "--deterministic excludes speculative decoding, which changes the size of a step");
  // Bind before the model loads, so that a port in use is reported at once.
  HttpServer server(flags.host, flags.port);
  const Model model = flags.engine.open_model();
  const Metadata& metadata = model.file().metadata;
  const Tokenizer tokenizer(metadata);

  Hardware hardware = flags.engine.hardware();
  const std::unique_ptr<Speculator> speculator = flags.draft.load(model, flags.engine, hardware);
  const std::unique_ptr<Engine> engine = flags.engine.load(model, hardware);

  if (flags.serving.name.empty()) flags.serving.name = flags.engine.model_name();
  flags.serving.speculator = speculator.get();
  flags.serving.sampling = [&] { return flags.sampling.settings(metadata); };
  flags.serving.max_tokens = std::max(flags.serving.max_tokens, -1);  // llama.cpp's -2 fills the context too.
  flags.serving.reasoning_effort = flags.chat_template.reasoning_effort();
  flags.serving.template_variables = flags.chat_template.variables();
  ServedModel served(*engine, tokenizer, metadata, flags.serving);
  AccessRules& access = flags.routing.access;
  access.hosts.push_back(flags.host);
  access.takes_any_address = !server.is_on_loopback();
  Router router(served, flags.routing);
  if (!server.is_on_loopback() && access.api_keys.empty()) {
    log_warning("anyone who can reach this machine can use the server; give it an --api-key");
  }
  server.run(router);
}

/// With no key, or an empty one, the server would let everyone in.
void add_api_keys(const char* flag, const std::vector<std::string>& keys, AccessRules& access) {
  if (keys.empty() || std::ranges::count(keys, "") > 0)
    throw CLI::ValidationError(flag, "is empty, which would let everyone in");
  access.api_keys.insert(access.api_keys.end(), keys.begin(), keys.end());
}

/// One key a line. Empty lines and those that start with # are left out.
std::vector<std::string> read_api_keys(const std::string& path) {
  std::vector<std::string> keys;
  for (std::string line : CLI::detail::split(read_text_file(path), '\n')) {
    if (!CLI::detail::trim(line).empty() && line[0] != '#') keys.push_back(line);
  }
  return keys;
}

void add_access_flags(CLI::App& command, AccessRules& access) {
  command
      .add_option_function<std::string>(
          "--api-key",
          [&access](const std::string& keys) { add_api_keys("--api-key", split_list(keys), access); },
          "Clients must send one of these keys")
      ->type_name("KEY,KEY")
      ->envname("TRIVET_API_KEY")
      ->trigger_on_parse();
  command
      .add_option_function<std::string>(
          "--api-key-file",
          [&access](const std::string& path) { add_api_keys("--api-key-file", read_api_keys(path), access); })
      ->trigger_on_parse()
      ->group(kNotInHelp);
  command.add_option("--allow-origin", access.origins, "Web pages that may use the server, or *")
      ->type_name("URL,URL")
      ->delimiter(',');
  command.add_option("--allow-host", access.hosts, "Other host names of the server, or *")
      ->type_name("NAME,NAME")
      ->delimiter(',');
}

}  // namespace

void add_serve_command(CLI::App& app) {
  const auto flags = std::make_shared<ServeFlags>();
  CLI::App* command = app.add_subcommand("serve", "Serve OpenAI's API and a chat page");
  EngineOptions& options = flags->engine.options();
  options.sequences = kDefaultSequences;
  command->add_option("--host", flags->host, "The address to listen on (default: 127.0.0.1)");
  command->add_option("--port", flags->port, "The port; 0 takes a free one (default: 8080)")
      ->check(CLI::Range(0, 65535).description(""));
  command->add_option("--np,--parallel", options.sequences, "Requests that run at once (default: 4)")
      ->transform(
          [](const std::string& given) { return given == "-1" ? std::to_string(kDefaultSequences) : given; })
      ->check(CLI::Range(1, kMaxSequences).description(""));
  command
      ->add_option("--max-queue", flags->serving.max_waiting,
                   "Requests that may wait in the queue (default: 128)")
      ->check(CLI::Range(0, 1 << 20).description(""));
  command->add_option("-a,--alias", flags->serving.name, "The model's name for clients");
  command
      ->add_option("-n,--n-predict", flags->serving.max_tokens,
                   "The most tokens in a reply, unless the request says")
      ->check(CLI::Range(-2, INT_MAX).description(""));
  command->add_flag("--deterministic", options.deterministic,
                    "Make a reply independent of concurrent requests");
  add_access_flags(*command, flags->routing.access);
  command->add_flag("--webui,--ui,!--no-webui,!--no-ui", flags->routing.serves_page)->group(kNotInHelp);
  flags->chat_template.add_to(*command);
  flags->engine.add_to(*command);
  flags->sampling.add_to(*command);
  flags->draft.add_to(*command);
  command->footer("Example:\n  trivet serve -m model.gguf --port 8080 -np 4");
  command->callback([flags] { serve(*flags); });
}

}  // namespace trivet
