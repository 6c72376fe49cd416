#include <algorithm>
#include <chrono>
#include <climits>
#include <memory>
#include <string>

#include "base/log_sink.h"
#include "base/printable.h"
#include "cli/commands/commands.h"
#include "cli/flags/access_flags.h"
#include "cli/flags/draft_flags.h"
#include "cli/flags/engine_flags.h"
#include "cli/flags/image_flags.h"
#include "cli/flags/prompt_cache_flags.h"
#include "cli/flags/sampling_flags.h"
#include "cli/flags/schema_flags.h"
#include "cli/flags/single_dash.h"
#include "cli/flags/template_flags.h"
#include "hub/hash.h"
#include "server/http/server.h"
#include "server/router.h"
#include "serving/embedding/engine_options.h"

namespace trivet {
namespace {

constexpr int kDefaultSequences = 4;

struct ServeFlags {
  EngineFlags engine;
  SamplingFlags sampling;
  DraftFlags draft;
  TemplateFlags chat_template;
  ServingOptions serving{.max_waiting = 128};
  PoolLimits pool;
  PromptCacheOptions prompt_cache;
  RouterOptions routing;
  std::string host = "127.0.0.1";
  int port = 8080;

  ServingOptions serving_options(const Metadata& metadata) const {
    ServingOptions options = serving;
    options.sampling = [this, &metadata] { return sampling.settings(metadata); };
    options.max_tokens = std::max(options.max_tokens, -1);  // llama.cpp's -2 fills the context too.
    options.reasoning_budget = chat_template.reasoning_budget();
    options.reasoning_effort = chat_template.reasoning_effort();
    options.template_variables = chat_template.variables();
    return options;
  }
};

void run_server(HttpServer& server, ModelPool& models, ServeFlags& flags) {
  AccessRules& access = flags.routing.access;
  access.hosts.push_back(flags.host);
  access.is_beyond_loopback = !server.is_on_loopback();
  if (access.is_beyond_loopback && access.api_keys.empty())
    log_warning("anyone who can reach this machine can use the server; give it an --api-key");
  Router router(models, flags.routing);
  drop_unread_log_lines();
  server.run(router);
  flags.serving.prompt_cache->expect_exit();
}

void serve_one_model(HttpServer& server, ServeFlags& flags) {
  Model model = flags.engine.open_model(flags.chat_template.source());
  const Metadata& metadata = model.file().metadata;
  const Tokenizer tokenizer(metadata);
  flags.engine.options() = with_pooling_options(model, flags.engine.options());

  Hardware hardware = flags.engine.hardware();
  const std::unique_ptr<Speculator> speculator = flags.draft.load(model, flags.engine, hardware);
  const std::unique_ptr<Engine> engine = flags.engine.load(model, hardware);

  ServingOptions options = flags.serving_options(metadata);
  if (options.name.empty()) options.name = flags.engine.model_name();
  options.speculator = speculator.get();
  std::optional<Embedder> embedder;
  if (model.pooling()) options.embedder = &embedder.emplace(*engine, model, tokenizer, options.max_waiting);
  ServedModel served(*engine, tokenizer, metadata, options);
  ModelPool models({.name = options.name,
                    .path = model.file().path,
                    .bytes = model.stored_bytes(),
                    .modified = std::chrono::system_clock::now(),
                    .digest = hub::sha256(fmt::format("{} {}", options.name, model.stored_bytes()))},
                   served, options.prompt_cache);
  run_server(server, models, flags);
}

void serve_local_models(HttpServer& server, ServeFlags& flags) {
  if (!flags.serving.name.empty() || flags.draft.has_model() || flags.chat_template.source())
    throw CLI::ValidationError(
        "--alias, a chat template and a draft model belong to one model; name it with -m or -hf");
  if (!flags.engine.tower().path.empty())
    throw CLI::ValidationError("--mmproj belongs to one model; name it with -m or -hf");
  LoadSettings settings{.hardware = flags.engine.hardware(),
                        .model = flags.engine.model_options(),
                        .tower = flags.engine.tower(),
                        .engine = flags.engine.options()};
  if (settings.hardware.leader != nullptr)
    throw CLI::ValidationError("under mpirun, name a model with -m or -hf");
  flags.draft.apply_to(settings.engine);
  settings.speculator = [&] { return flags.draft.speculator(); };
  settings.serving = [&](const Metadata& metadata) { return flags.serving_options(metadata); };
  settings.on_loaded = [&](const LocalModel& file, const Model& model, const Engine& engine) {
    log_placement(model, engine, fmt::format("loaded {}, ", printable(file.name)));
    if (!file.note.empty()) log_info("note: " + file.note);
    flags.engine.lock_memory_if_asked();
  };
  // The collectives of two models that are split by rows could wait for each other for ever.
  if (settings.engine.split == SplitMode::Row) flags.pool.max_models = 1;

  ModelPool models(settings, flags.pool, flags.serving.prompt_cache);
  const size_t count = local_models().size();
  log_info(count == 0 ? "There is no local model yet; get one with 'trivet pull OWNER/NAME'"
                      : fmt::format("Serving the local models by name; 'trivet list' shows all {}", count));
  run_server(server, models, flags);
}

void serve(ServeFlags& flags) {
  // Bind before a model loads, so that a port in use is reported at once.
  HttpServer server(flags.host, flags.port);
  PromptCache prompt_cache(flags.prompt_cache);
  flags.serving.prompt_cache = &prompt_cache;
  flags.engine.options().exports_cache = prompt_cache.is_on();
  flags.engine.names_model() ? serve_one_model(server, flags) : serve_local_models(server, flags);
}

void add_pool_flags(CLI::App& command, PoolLimits& limits) {
  const auto set_keep_alive = [&limits](const std::string& text) {
    const std::optional<KeepAlive> duration = parse_keep_alive(text);
    if (!duration)
      throw CLI::ValidationError("--keep-alive", "'" + text + "' is not a time such as 90s, 5m or -1");
    limits.keep_alive = *duration;
  };
  command
      .add_option_function<size_t>(
          "--models-max", [&limits](size_t count) { limits.max_models = count == 0 ? SIZE_MAX : count; },
          "Without -m: models that may be loaded at once; 0 for all that fit (default: 4)")
      ->check(CLI::Range(0, INT_MAX).description(""));
  command
      .add_option_function<std::string>("--keep-alive", set_keep_alive,
                                        "Without -m: how long an idle model stays; -1 for ever (default: 5m)")
      ->type_name("TIME");
}

}  // namespace

void add_serve_command(CLI::App& app) {
  const auto flags = std::make_shared<ServeFlags>();
  CLI::App* command = app.add_subcommand("serve", "Serve models over HTTP, with a chat page");
  EngineOptions& options = flags->engine.options();
  options.sequences = kDefaultSequences;
  options.favours_context = true;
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
  add_pool_flags(*command, flags->pool);
  add_prompt_cache_flags(*command, flags->prompt_cache);
  add_access_flags(*command, flags->routing.access);
  command->add_flag("--webui,--ui,!--no-webui,!--no-ui", flags->routing.serves_page)->group(kNotInHelp);
  add_schema_flags(*command, flags->serving.answer_schema);
  flags->chat_template.add_to(*command);
  flags->engine.add_to(*command);
  flags->engine.add_tower_flags_to(*command);
  add_image_link_flags(*command, flags->serving.image_links);
  flags->sampling.add_to(*command);
  flags->draft.add_to(*command);
  command->footer(
      "Without a model, it serves all local ones by name.\n\nExample:\n  trivet serve -m model.gguf --port "
      "8080 -np 4");
  command->callback([flags] { serve(*flags); });
}

}  // namespace trivet
