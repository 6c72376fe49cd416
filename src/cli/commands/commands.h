// Each function adds one subcommand, whose callback does the work.
//
// A callback writes results to standard output and all else to standard error. It throws an Error when the
// run fails (exit status 1), and a CLI::ValidationError for wrong usage (exit status 2).
#pragma once

#include <CLI/CLI.hpp>

namespace trivet {

void add_run_command(CLI::App& app);
void add_serve_command(CLI::App& app);
void add_embed_command(CLI::App& app);
void add_pull_command(CLI::App& app);
void add_list_command(CLI::App& app);
void add_rm_command(CLI::App& app);
void add_bench_command(CLI::App& app);
void add_devices_command(CLI::App& app);
void add_doctor_command(CLI::App& app);
void add_tune_command(CLI::App& app);
void add_plan_command(CLI::App& app);
void add_quantize_command(CLI::App& app);
void add_perplexity_command(CLI::App& app);
void add_tokenize_command(CLI::App& app);
void add_logits_command(CLI::App& app);

}  // namespace trivet
