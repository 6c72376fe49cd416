/* Trivet's engine: load a model, turn text or a chat into tokens, and generate. docs/c-api.md is the guide.
 *
 * Any thread may call any function, but a model generates one reply at a time. Text is UTF-8.
 *
 * Zero a struct before filling it in: a zero asks for the default. If it has a `size`, set that to its
 * sizeof. Later releases add members only at the end of such structs, so a compiled program keeps working.
 */
#ifndef TRIVET_TRIVET_H
#define TRIVET_TRIVET_H

#include <stddef.h>
#include <stdint.h>
#include <trivet/status.h>

#ifdef __cplusplus
extern "C" {
#endif

#pragma GCC visibility push(default)

/* Such as "0.1.0". */
const char* trivet_version(void);

/* Why this thread's latest failed call to this header failed. The text lasts until its next failure. */
const char* trivet_engine_last_error(void);

/* Notes and warnings of the whole process go to `on_line`, one at a time, from any thread. It must not call
 * this library. With NULL, as at the start, they are dropped. */
void trivet_set_log(void (*on_line)(void* user, const char* line), void* user);

/* Zero it, and pass it to a call that you may want to cancel. It must outlive that call. */
typedef struct {
  int32_t requested;
} trivet_cancellation;

/* Stops the calls that have this cancellation, now or later. Safe in any thread and in a signal handler. */
void trivet_cancel(trivet_cancellation* cancellation);

/* ---- Models ---- */

typedef struct trivet_model trivet_model;

enum { TRIVET_SPLIT_AS_NEEDED = 0, TRIVET_SPLIT_LAYER = 1, TRIVET_SPLIT_ROW = 2 };

typedef struct {
  size_t size;
  const char* path;    /* a GGUF file or a Hugging Face folder */
  const char* devices; /* as `trivet devices` names them: "CPU", "CUDA0,CUDA1". Default: the best */
  int32_t context;     /* in tokens. Default: the trained length, as far as it fits */
  int32_t micro_batch; /* the most tokens in one step. Default: 512 */
  int32_t threads;     /* Default: one per core */
  int32_t gpu_layers;  /* Default: as many as fit */
  int32_t split;       /* TRIVET_SPLIT_... */
  int32_t no_cpu;      /* fail rather than place layers on the CPU */
  trivet_cancellation* cancellation;
  void (*on_progress)(void* user, uint64_t bytes_done, uint64_t bytes_total);
  void* user;
} trivet_load_args;

/* Sets `*model`, to NULL on failure. */
trivet_status trivet_load(const trivet_load_args* args, trivet_model** model);

/* No other call may be using the model. Takes NULL too. */
void trivet_unload(trivet_model* model);

/* How many tokens a prompt and its reply can have together; 0 for NULL. */
int32_t trivet_context_size(const trivet_model* model);

/* ---- Text and tokens ----
 *
 * These allocate their result, which is empty on failure. Give its `data` to trivet_free. */

typedef struct {
  const int32_t* data;
  size_t count;
} trivet_tokens;

/* Valid UTF-8. A NUL follows it, which `bytes` does not count. */
typedef struct {
  const char* data;
  size_t bytes;
} trivet_text;

void trivet_free(const void* data);

enum {
  TRIVET_NO_BOS = 1,       /* leave out the start token that the model asks for */
  TRIVET_PARSE_SPECIAL = 2 /* read spellings such as "<|im_end|>" as their control tokens */
};

trivet_status trivet_tokenize(const trivet_model* model, const char* text, size_t bytes, uint32_t flags,
                              trivet_tokens* tokens);

/* Control tokens give no text, and bytes that are no character give U+FFFD. */
trivet_status trivet_detokenize(const trivet_model* model, const int32_t* ids, size_t count,
                                trivet_text* text);

typedef struct {
  const char* role; /* "system", "user" or "assistant" */
  const char* content;
} trivet_message;

/* The prompt for the assistant's next reply, through the model's chat template. A message cannot spell a
 * control token. `variables` is NULL, or a JSON object for the template: {"enable_thinking": false}. */
trivet_status trivet_chat_prompt(const trivet_model* model, const trivet_message* messages, size_t count,
                                 const char* variables, trivet_tokens* prompt);

/* ---- Generating ---- */

/* As the flags of `trivet run`. Zero does not mean the default here, so start from trivet_default_sampling.
 */
typedef struct {
  size_t size;
  int64_t seed;      /* -1 takes a random one */
  float temperature; /* 0 takes the likeliest token */
  int32_t top_k;     /* 0 keeps all */
  float top_p;
  float min_p;
  float repeat_penalty;
  float presence_penalty;
  float frequency_penalty;
  int32_t repeat_last_n; /* how many tokens the penalties look back; -1 for all */
} trivet_sampling;

/* Fills in all but `size`, with what the model recommends or else with the defaults of `trivet run`. */
trivet_status trivet_default_sampling(const trivet_model* model, trivet_sampling* sampling);

enum { TRIVET_ANSWER = 0, TRIVET_REASONING = 1, TRIVET_TOOL_CALL = 2 };

/* The next part of a reply. It is valid until the callback returns. Later releases may add members. */
typedef struct {
  trivet_text text;      /* whole characters, at least one */
  const char* recipient; /* of a tool call, whose arguments are the text; else "" */
  int32_t kind;          /* a chat's reasoning comes apart from its answer; only gpt-oss's has tool calls */
} trivet_piece;

typedef struct {
  size_t size;
  trivet_tokens prompt;
  int32_t chat;       /* the prompt is from trivet_chat_prompt, so the reply starts a text of its own */
  int32_t max_tokens; /* Default: no limit */
  const trivet_sampling* sampling;
  trivet_cancellation* cancellation;
  /* Required. Runs in the calling thread, and returns 0 to go on. */
  int32_t (*on_piece)(void* user, const trivet_piece* piece);
  void* user;
} trivet_generate_args;

enum {
  TRIVET_STOP_END = 0, /* the model ended its reply */
  TRIVET_STOP_MAX_TOKENS = 1,
  TRIVET_STOP_CONTEXT_FULL = 2,
  TRIVET_STOP_CANCELLED = 3 /* by trivet_cancel, or by the callback */
};

typedef struct {
  size_t size;
  int32_t stop;          /* TRIVET_STOP_... */
  int32_t reused_tokens; /* prompt tokens cached from the previous call */
  int32_t prompt_tokens; /* prompt tokens that were evaluated */
  int32_t reply_tokens;
} trivet_report;

/* Continues the prompt, evaluating it only from where it differs from the last prompt and reply. A reply
 * that is cut short or cancelled is no failure: `report`, which may be NULL, says why it stopped. */
trivet_status trivet_generate(trivet_model* model, const trivet_generate_args* args, trivet_report* report);

#pragma GCC visibility pop

#ifdef __cplusplus
}
#endif

#endif
