#include "cli/flags/llama_cpp_flags.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <optional>

namespace trivet {
namespace {

using enum LlamaCppFlag::Kind;

constexpr std::string_view kOnOrAuto = "on enabled true 1 auto -1";
constexpr std::string_view kNoSuchSampler =
    "the samplers are logit bias, the penalties, DRY, top-k, top-p, min-p, XTC and temperature, in that "
    "order";
constexpr std::string_view kNoRopeFlags = "the model's file alone sets its position encoding";
constexpr std::string_view kNoScheduling = "use taskset, numactl or nice to place threads";
constexpr std::string_view kNoPlacement =
    "-ngl, --n-cpu-moe and --n-cpu-ffn alone say what stays off the GPU";
constexpr std::string_view kNoDraftTuning = "--draft-max and --draft-p-min alone tune speculative decoding";
constexpr std::string_view kNoCacheTuning =
    "only `serve` has settings for the prompt cache: --cache-ram and --cache-disk";
constexpr std::string_view kNoServerPart = "the server has no such part or setting";
constexpr std::string_view kNoBenchPart = "bench has no such test or setting";
constexpr std::string_view kFixedMix = "TYPE alone chooses each tensor's format";
constexpr std::string_view kFixedReasoning =
    "reasoning is always set apart from the answer, and --reasoning-budget alone limits it";

/// The first row that has a flag decides.
constexpr auto kLlamaCppFlags = std::to_array<LlamaCppFlag>({
    // llama-bench gives its switches a value.
    {Value, "-nkvo --no-kv-offload -nopo --no-op-offload -embd --embeddings --delay", "0", kNoBenchPart,
     "bench"},
    {Value, "--repack", "1", "weights are always repacked", "bench"},
    {Value, "-mmp --mmap --no-host", "0 1", "its value is 0 or 1", "bench"},
    {Value, "-oe --output-err", "none", kNoBenchPart, "bench"},
    {Refused, "-pg --no-warmup --progress", "", kNoBenchPart, "bench"},
    {Switch, "--allow-requantize", "", "", "quantize"},
    {Refused, "--pure --leave-output-tensor --output-tensor-type --token-embedding-type --tensor-type*", "",
     kFixedMix, "quantize"},
    {Refused, "--imatrix --include-weights --exclude-weights", "", "there are no importance matrices",
     "quantize"},
    {Refused, "--prune-layers --keep-split --dry-run --max-buffer-size", "",
     "quantize always writes the whole model, as one file", "quantize"},
    {Switch, "-v --verbose --log-verbose", "", "", "tokenize"},
    {Switch, "--ids", "", "", "tokenize"},
    {Alias, "--stdin", "-f -", "", "tokenize"},
    {Refused, "--show-count", "", "tokenize prints only the ids; pipe them to `jq length`", "tokenize"},
    {Switch, "--embedding --embeddings --rerank --reranking", "", "", "serve"},
    {Value, "-s --seed", "", "", "perplexity"},
    {Value, "--ppl-stride --ppl-output-type", "0", "perplexity has one method and one output", "perplexity"},
    {Refused, "--hellaswag* --winogrande* --multiple-choice* --kl-divergence* --save-all-logits", "",
     "perplexity measures nothing else"},

    {Alias, "--usage", "--help"},
    {Alias, "--predict", "--n-predict"},
    {Alias, "--log-verbose --verbose-prompt", "--verbose"},
    {Alias, "-hfr", "--hf-repo"},
    {Alias, "-hfrd", "--hf-repo-draft"},
    {Alias, "--draft --draft-n", "--draft-max"},
    {Alias, "--spec-default", "--spec-type lookup"},
    {Alias, "--cors-origins", "--allow-origin"},

    // What Trivet always does, or what makes no difference to it.
    {Switch, "--jinja --metrics -cb --cont-batching -kvu --kv-unified --no-context-shift --cache-prompt"},
    {Switch, "--mmap --no-mmap --warmup --no-warmup --repack --no-host -kvo --kv-offload --op-offload"},
    {Switch, "--no-escape --no-display-prompt --simple-io --show-timings --perf --no-perf --swa-full"},
    {Switch, "--no-log-prefix --no-log-timestamps --no-log-jsonl --no-skip-chat-parsing --prefill-assistant"},
    {Switch, "--no-mmproj --no-mmproj-auto --no-mmproj-offload --no-models-autoload --no-slots"},
    {Switch, "-no-ag --no-agent --no-ui-mcp-proxy --no-webui-mcp-proxy --no-cors-credentials"},
    {Switch, "--cache-idle-slots -bs --backend-sampling --spec-draft-backend-sampling"},
    {OptionalValue, "-fa --flash-attn", kOnOrAuto, "flash attention is always on"},
    {OptionalValue, "-co --color", "on off auto", "its value is on, off or auto"},
    {Value, "-fit --fit", "on enabled true 1", "fitting is always on, and keeps the values that you give"},
    {Value, "-lm --load-mode", "auto none mmap",
     "weights are read and repacked; --mlock keeps them in memory"},
    {Value, "-lzm --lazy-mode", "auto off", "all weights are read at the start"},
    {Value, "-np --parallel", "1 -1", "only serve and bench run several sequences"},
    {Value, "--log-colors", "off auto", "the log has no colours"},
    {Value, "--reasoning-format", "auto deepseek", kFixedReasoning},
    {Value, "--cache-reuse", "0", "only the start of a prompt is reused"},
    {Value, "--prio --prio-batch --cpu-strict --cpu-strict-batch", "0", kNoScheduling},
    {Value, "--rope-scale --rope-freq-scale -gan --grp-attn-n", "1", kNoRopeFlags},
    {Value, "--rope-freq-base --yarn-orig-ctx", "0", kNoRopeFlags},
    {Value, "--draft-min --draft-n-min --spec-draft-n-min", "0 1", kNoDraftTuning},
    {Value, "--spec-draft-sampling", "greedy", kNoDraftTuning},
    {Value, "--sleep-idle-seconds", "-1", "leave out -m, and --keep-alive unloads idle models"},
    {Value, "--keep --threads-http"},

    // Samplers that Trivet lacks: the values that turn them off, and their settings, which then do nothing.
    {Value, "--dynatemp-range --mirostat", "0", kNoSuchSampler},
    {Value, "--typical --typical-p", "1", kNoSuchSampler},
    {Value, "--top-nsigma --top-n-sigma", "-1 0", kNoSuchSampler},
    {Value, "--adaptive-target", "-1", kNoSuchSampler},
    {Value, "--dynatemp-exp --mirostat-lr --mirostat-ent --adaptive-decay"},
    {Value, "--sampler-seq --sampling-seq", "edskypmxt edkpmxt ekpmt", kNoSuchSampler},
    {Value, "--samplers",
     "penalties;dry;top_n_sigma;top_k;typ_p;top_p;min_p;xtc;temperature "
     "penalties;dry;top_k;top_p;min_p;xtc;temperature penalties;top_k;top_p;min_p;temperature",
     kNoSuchSampler},
    {Refused, "--ignore-eos --no-spec-draft-backend-sampling", "", kNoSuchSampler},

    // What Trivet lacks.
    {Refused, "--list-devices", "", "run `trivet devices`"},
    {Refused, "--version", "", "run `trivet --version`"},
    {Refused, "--completion-bash", "", "completion for bash, zsh and fish is installed with Trivet"},
    {Refused,
     "-cl --cache-list -mu --model-url -dr --docker-repo --ple --shard --models-* --fim-* --gpt-oss-* "
     "--vision-* --server-base",
     "", "a command works on the one model that -m or -hf names"},
    {Refused, "--lora* --control-vector*", "", "there are no adapters; merge yours into the model"},
    {Refused, "-mm -mmu -mmdev --mmproj* --image* --media-* --mtmd-*", "",
     "the vision tower comes from -hf or --mmproj, and runs on the model's first device"},
    {Refused, "--audio --video* --tts-*", "", "models take only text and images, and give only text"},
    {Refused, "--embedding* --embd-* --rerank* --pooling", "",
     "the model's file alone says whether it embeds or reranks, and how; see `trivet embed`"},
    {Refused, "--rope-* --yarn-* -gaw --grp-attn-w", "", kNoRopeFlags},
    {Refused, "--override-kv", "", "the model's file alone gives its settings"},
    {Refused, "--no-jinja --in-prefix* --in-suffix", "",
     "a Jinja template writes the prompt; see --chat-template-file"},
    {Refused, "--grammar*", "", "there are JSON schemas instead: run's -j, and the server's response_format"},
    {Refused, "--reasoning-* --no-reasoning-* --skip-chat-parsing", "", kFixedReasoning},
    {Refused, "--context-shift", "",
     "a reply ends when the context is full, and a chat drops its oldest turns"},
    {Refused, "-e --escape", "", "backslashes are text; let the shell write a line break, as in $'a\\nb'"},
    {Refused, "-bf --binary-file", "", "a prompt is text; use -f"},
    {Refused, "-if --interactive-first -mli --multiline-input", "",
     "run chats when it has no prompt; paste a message of many lines, or type \\ before Enter"},
    {Refused, "-o --output --output-file --display-prompt -sp --special -ptc --print-token-count", "",
     "standard output has the result, and nothing else"},
    {Refused, "-lv --verbosity --log-* --no-show-timings", "",
     "notes and timings go to standard error; -v adds to them, and --log-disable leaves them out"},
    {Refused, "-C -Cr -Cb -Crb -Cd -Crd -Cbd --cpu-mask* --cpu-range* --cpu-strict-* --prio-* --poll* --numa",
     "", kNoScheduling},
    {Refused, "-ot -otd --override-tensor* -nkvo --no-kv-offload --no-op-offload --moe-cache-*", "",
     kNoPlacement},
    {Refused, "-nr --no-repack --check-tensors", "",
     "weights are always repacked, and logits checked for NaN"},
    {Refused, "-fitt -fitc -fitp --fit-*", "",
     "fitting has no settings; give -c or -ngl, and see `trivet plan`"},
    {Refused, "-rpc --rpc", "", "mpirun spreads a model over machines"},
    {Refused, "--spec-* --draft-* -tbd --threads-batch-draft -lcs -lcd --lookup-cache-*", "", kNoDraftTuning},
    {Refused,
     "-ctxcp --ctx-checkpoints --swa-checkpoints -cms --checkpoint-min-step -sps "
     "--slot-* --prompt-cache* --no-cache-*",
     "", kNoCacheTuning},
    {Refused, "-nocb --no-cont-batching -no-kvu --no-kv-unified --kv-unified-per-slot", "",
     "requests always share one context and one batch"},
    {Refused, "--ssl-* --api-prefix --cors-* -to --timeout", "",
     "put a reverse proxy in front of the server"},
    {Refused,
     "--ui-* --webui-* --path --tools* --mcp-* -ag --agent --allow-unauthenticated-tools "
     "--connect* --props --slots --tags --reuse-port --sse-ping-interval --spm-infill --no-prefill-assistant",
     "", kNoServerPart},
});

template <class Predicate>
bool any_item(std::string_view list, const Predicate& holds_for) {
  while (!list.empty()) {
    const std::string_view item = list.substr(0, list.find(' '));
    if (holds_for(item)) return true;
    list.remove_prefix(std::min(item.size() + 1, list.size()));
  }
  return false;
}

std::optional<double> as_number(std::string_view text) {
  double number = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  return error == std::errc() && end == text.data() + text.size() ? std::optional(number) : std::nullopt;
}

}  // namespace

bool LlamaCppFlag::accepts(std::string_view value) const {
  const std::optional<double> number = as_number(value);
  return values.empty() || any_item(values, [&](std::string_view item) {
           return item == value || (number && number == as_number(item));
         });
}

const LlamaCppFlag* find_llama_cpp_flag(std::string_view command, std::string_view flag) {
  const auto names_flag = [&](std::string_view item) {
    return item.ends_with('*') ? flag.starts_with(item.substr(0, item.size() - 1)) : flag == item;
  };
  for (const LlamaCppFlag& row : kLlamaCppFlags) {
    if ((row.command.empty() || row.command == command) && any_item(row.flags, names_flag)) return &row;
  }
  return nullptr;
}

}  // namespace trivet
