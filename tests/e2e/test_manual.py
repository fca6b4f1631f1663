"""The manual page and the completions keep up with --help."""

import re
import subprocess

import pytest

from tests.support.paths import BINARY, ROOT

PACKAGING = ROOT / "packaging"
COMMANDS = ["send", "receive", "verify", "ls", "check", "copy", "prune", "rm", "code", "relay"]
FLAG = r"(?<![\w-])--?[a-z][a-z0-9-]*"


def output(*command):
    return subprocess.run(command, capture_output=True, text=True, check=True).stdout


def flags_of(*command):
    """The flags that --help declares, as opposed to those that its text mentions."""
    declarations = re.findall(r"^ +(-\S+(?: +-\S+)*)", output(BINARY, *command, "--help"), re.MULTILINE)
    flags = set(re.findall(FLAG, " ".join(declarations)))
    assert "--help" in flags
    return flags


def bash_offers(*words):
    script = '. "$0"; COMP_WORDS=(ptx "$@"); COMP_CWORD=$#; _ptx_transfer; echo "${COMPREPLY[@]}"'
    return set(output("bash", "-c", script, PACKAGING / "ptx.bash", *words).split())


def zsh_declares(*words):
    """The flags in what the completion function hands to zsh's _arguments."""
    script = '_arguments() { print -l -- ${${@:#-S}%%\\[*} }; words=(ptx "$@"); CURRENT=$#words; source $0'
    return set(re.findall(FLAG, output("zsh", "-fc", script, PACKAGING / "ptx.zsh", *words)))


def test_every_command_is_covered():
    listed = output(BINARY, "--help").lower().split("subcommands:")[1].strip("\n").split("\n\n")[0]
    assert re.findall(r"^  (\w+)", listed, re.MULTILINE) == COMMANDS
    assert bash_offers("") == {*COMMANDS, "--help", "--version"}
    assert re.findall(r"^  '(\w+):", (PACKAGING / "ptx.zsh").read_text(), re.MULTILINE) == COMMANDS
    assert re.findall(r"^\.It Cm (\w+)", (PACKAGING / "ptx.1").read_text(), re.MULTILINE) == COMMANDS


def test_the_manual_describes_every_flag_and_no_other():
    items = " ".join(re.findall(r"^\.It Fl .*", (PACKAGING / "ptx.1").read_text(), re.MULTILINE))
    assert {f"-{name}" for name in re.findall(r"Fl (\S+)", items)} == flags_of().union(*map(flags_of, COMMANDS))


def test_the_manual_is_well_formed():
    assert output("mandoc", "-T", "lint", "-W", "warning", PACKAGING / "ptx.1") == ""


@pytest.mark.parametrize("command", COMMANDS)
def test_bash_completes_every_long_flag(command):
    assert bash_offers(command, "--") == {flag for flag in flags_of(command) if flag.startswith("--")}


def test_bash_completes_prefixes_and_values_and_leaves_paths_to_the_shell():
    assert bash_offers("re") == {"receive", "relay"}
    assert bash_offers("receive", "gd") == {"gdrive://"}
    assert bash_offers("send", "--compress", "a") == {"auto", "always"}
    assert bash_offers("send", "--compress", "=", "n") == bash_offers("send", "--compress=n") == {"never"}
    assert bash_offers("send", "--compress", "=") == {"auto", "always", "never"}
    assert bash_offers("send", "ru") == bash_offers("send", "--cacert", "=", "ru") == set()


@pytest.mark.parametrize("command", [[], *([name] for name in COMMANDS)], ids=str)
def test_zsh_completes_every_flag(command):
    assert zsh_declares(*command, "-") == flags_of(*command)
