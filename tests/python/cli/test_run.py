"""`trivet run`: one prompt, and the chat."""

import re
import signal
import subprocess

import pytest
from server_models import write_scripted_gguf
from tiny_gguf import CONTEXT, write_tiny_gguf

GREEDY = ("--device", "CPU", "--temp", 0)


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    return write_tiny_gguf(tmp_path_factory.mktemp("run") / "tiny.gguf")


def prompt_counts(stderr):
    """For each reply, the tokens that were evaluated and those that were reused."""
    found = re.findall(r"\[prompt: (\d+) tokens[^,;]*(?:, (\d+) reused)?", stderr)
    return [(int(new), int(reused or 0)) for new, reused in found]


def test_a_prompt_goes_through_the_template(trivet, model, device):
    flags = ("run", "-m", model, "--device", device, "--temp", 0, "-n", 20)
    reply = trivet(*flags, "-sys", "Be brief", "-p", "Hello").stdout
    assert re.fullmatch(r"[a-z]{20}\n", reply)
    assert trivet(*flags, "-no-cnv", "-p", "s:Be brief\nu:Hello\na:").stdout == reply
    assert trivet(*flags, "-sys", "Be brief", "-f", "-", input="Hello\n").stdout == reply
    assert trivet(*flags, "-p", "Hello").stdout != reply


def test_a_seed_repeats_a_reply(trivet, model):
    replies = [trivet("run", "-m", model, "-n", 30, "-p", "Hi", "--seed", seed).stdout for seed in (1, 1, 2)]
    assert replies[0] == replies[1] != replies[2]


def test_penalties_prevent_repeats(trivet, model):
    flags = ("run", "-m", model, *GREEDY, "-n", 26, "-no-cnv", "-p", "?")
    assert len(set(trivet(*flags).stdout.strip())) < 26
    assert len(set(trivet(*flags, "--presence-penalty", 20).stdout.strip())) == 26


def test_the_logit_bias_bans_and_favours_tokens(trivet, model):
    def reply(*flags, **options):
        return trivet("run", "-m", model, *GREEDY, "-n", 12, "-p", "Hi", *flags, **options)

    usual = set(reply().stdout.strip())
    bans = [word for letter in usual for word in ("-l", f"{ord(letter)}-inf")]
    assert set(reply(*bans).stdout.strip()).isdisjoint(usual)
    assert reply("--logit-bias", f"{ord('#')}+100").stdout == "#" * 12 + "\n"
    assert reply("-l", f"{ord('#')}+100", "-j", '{"const": 7}').stdout.strip() == "7"
    assert "token 9999" in reply("-l", "9999+1", check=False).stderr


def test_dry_ends_a_loop_and_xtc_avoids_the_best_token_with_or_without_drafts(trivet, model):
    def reply(*flags):
        return trivet("run", "-m", model, *GREEDY, "-n", 60, "-p", "Hello", *flags).stdout.strip()

    def repeats_itself(text):
        return re.search(r"(?=(...)).+\1", text) is not None

    dry = ("--dry-multiplier", 50, "--dry-penalty-last-n", -1)
    xtc = ("--xtc-probability", 0.5, "--xtc-threshold", 0.05, "--seed", 3)
    assert repeats_itself(reply()) and not repeats_itself(reply(*dry))
    assert repeats_itself(reply(*dry, *[w for c in set(reply()) for w in ("--dry-sequence-breaker", c)]))
    assert reply(*xtc) != reply()
    assert reply(*dry, *xtc) == reply(*dry, *xtc, "-md", model, "--draft-p-min", 0, "--draft-max", 4)


def test_verbose_shows_the_prompt_and_the_settings(trivet, model):
    log = trivet("run", "-m", model, *GREEDY, "-n", 1, "-p", "Hi", "-s", 5, "-l", "97-inf", "-v").stderr
    assert "<s>u:Hi\na:" in log and "[CPU: weights " in log
    assert "--temp 0 --top-k 40 --top-p 0.95 --min-p 0.05 -l 97-inf --seed 5]" in log


def test_output_is_utf8_whatever_bytes_the_model_gives(trivet, tmp_path):
    model = write_tiny_gguf(tmp_path / "bytes.gguf", likely_tokens="é中".encode())
    reply = trivet("run", "-m", model, "-p", "Hi", "-n", 500, "--temp", 5, "--seed", 1).stdout
    assert {"é", "\ufffd"} <= set(reply)


def test_a_long_prompt_gets_cause_and_remedy(trivet, model):
    result = trivet("run", "-m", model, "-c", 64, "-no-cnv", "-p", "x" * 99, check=False)
    assert (result.returncode, result.stdout) == (1, "")
    assert re.search(r"100 tokens.* 64.* -c", result.stderr)


def test_a_reply_that_fills_the_context_says_so(trivet, model):
    result = trivet("run", "-m", model, "-c", 64, "-no-cnv", "-p", "x" * 49)
    assert len(result.stdout.strip()) == 15
    assert "cut off" in result.stderr


def test_a_model_without_a_template_completes_but_does_not_chat(trivet, tmp_path):
    model = write_tiny_gguf(tmp_path / "base.gguf", template=None)
    assert "no chat template" in trivet("run", "-m", model, "-n", 1, "-p", "Hi").stderr
    result = trivet("run", "-m", model, check=False)
    assert result.returncode == 1 and "-no-cnv" in result.stderr


def test_a_chat_evaluates_only_new_tokens(trivet, model):
    result = trivet(
        "run", "-m", model, *GREEDY, "-n", 10, input="one\ntwo\\\nlines\n/clear\none\n/exit\nlost\n"
    )
    first, second, afresh = result.stdout.split()
    assert afresh == first
    # The second turn is the reply's last letter and "\nu:two\nlines\na:".
    assert prompt_counts(result.stderr) == [(9, 0), (16, 18), (1, 8)]
    whole = f"u:one\na:{first}\nu:two\nlines\na:"
    assert trivet("run", "-m", model, *GREEDY, "-n", 10, "-no-cnv", "-p", whole).stdout.strip() == second


def test_a_full_chat_says_what_it_forgets(trivet, model):
    lines = ["x" * 20, "y" * 200, "x" * 20, "x" * 20]
    result = trivet("run", "-m", model, *GREEDY, "-n", 10, "-c", 96, input="\n".join(lines))
    assert len(result.stdout.split()) == 3
    assert result.stderr.count("goes on without that message") == 1
    assert result.stderr.count("no longer sees the 2 oldest messages") == 1


def test_a_long_message_displaces_as_few_exchanges_as_it_must(trivet, model):
    """An exchange has 8 tokens, and a prompt may have 255."""
    result = trivet("run", "-m", model, *GREEDY, "-n", 1, "-c", 256, input="a\n" * 20 + "x" * 190)
    assert re.findall(r"the (\d+) oldest", result.stderr) == ["26"]
    assert sum(prompt_counts(result.stderr)[-1]) == len("_u:\na:") + 190 + 7 * 8


def test_reasoning_is_kept_apart_from_the_answer(trivet, tmp_path):
    words = [b"<think>", b"Hmm", b"</think>", b"Yes"]
    model = write_scripted_gguf(tmp_path / "thinks.gguf", words)
    result = trivet("run", "-m", model, *GREEDY, input="one\ntwo\n")
    assert (result.stdout, result.stderr.count("[thinking] Hmm\n")) == ("Yes\nYes\n", 2)
    assert sum(prompt_counts(result.stderr)[1]) == len("_u:one\na:Yes\nu:two\na:")


def test_one_reply_takes_no_more_context_than_it_needs(trivet, model):
    def context(*flags):
        return int(
            re.search(r"context (\d+)", trivet("run", "-m", model, *GREEDY, "-n", 1, *flags).stderr)[1]
        )

    assert context("-p", "Hello") < context() == CONTEXT


def test_ctrl_c_stops_a_reply_and_then_leaves(trivet, model):
    command = [trivet.path, "run", "-m", model, "--device", "CPU", "-c", "100000"]
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with subprocess.Popen(command, text=True, **pipes) as chat:
        try:
            reports = []
            for _ in range(2):
                print("Go on", file=chat.stdin, flush=True)
                assert chat.stdout.read(5).isalpha()
                chat.send_signal(signal.SIGINT)
                chat.stdout.readline()
                reports.append(next(line for line in chat.stderr if line.startswith("[prompt")))
            assert all("stopped" in report for report in reports)
            assert prompt_counts(reports[1])[0][1] > 10

            # A signal can come just before the prompt does, so press again as a person would.
            for _ in range(30):
                chat.send_signal(signal.SIGINT)
                try:
                    chat.wait(1)
                    break
                except subprocess.TimeoutExpired:
                    pass
            assert chat.returncode == 0
        finally:
            chat.kill()


def test_draft_tokens_leave_the_reply_as_it_is(trivet, model, device):
    flags = ("run", "-m", model, "--device", device, "--temp", 0, "-n", 60, "-p", "Hello")
    plain = trivet(*flags, "--spec-type", "none").stdout
    for drafting in ((), ("--spec-type", "lookup"), ("-md", model, "--draft-p-min", 0, "--draft-max", 5)):
        result = trivet(*flags, *drafting)
        assert result.stdout == plain
        assert int(re.search(r"(\d+) of \d+ draft tokens accepted", result.stderr)[1]) > 0


def test_mistakes_in_speculation_are_named(trivet, model, tmp_path):
    for flags, status, named in [
        (("run", "-p", "a", "-md", tmp_path / "absent.gguf"), 1, "the draft model: "),
        (("run", "-p", "a", "--spec-type", "draft-eagle3"), 2, "draft-eagle3"),
        (("run", "-p", "a", "--spec-type", "draft-mtp"), 1, "no MTP head for a llama model"),
    ]:
        result = trivet(*flags, "-m", model, "--device", "CPU", check=False)
        assert (result.returncode, named in result.stderr) == (status, True), result.stderr
