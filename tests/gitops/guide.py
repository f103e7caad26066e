"""Follows docs/gitops.md: runs its shell blocks, and sets the sandbox up as their `az` and `gh` calls say."""

import re
import subprocess
from collections import defaultdict
from itertools import pairwise

from tests.support.project import CHECKOUT

REPOSITORY = "repo:team@1/vision@2"

_RECORDERS = """
record() { printf '%s\\t' "$@" >&2; echo >&2; }
az() {
  record az "$@"
  case "$1 $2" in
    "identity show") echo "$4.$8" ;;
    "account show") echo "$SUBSCRIPTION" ;;
  esac
}
gh() { record gh "$@"; [ "$1" != api ] || echo "$REPOSITORY"; }
"""


class Guide:
    def __init__(self, portal):
        self._sandbox = portal.sandbox
        self.roles, self.trusted, self.variables = defaultdict(list), defaultdict(list), {}
        blocks = re.findall(r"```bash\n(.*?)```", (CHECKOUT / "docs/gitops.md").read_text(), re.DOTALL)
        given = {"SUBSCRIPTION": self._sandbox.subscription_id, "REPOSITORY": REPOSITORY, "PATH": "/usr/bin:/bin"}
        done = subprocess.run(["bash", "-euc", _RECORDERS + "".join(blocks)], env=given, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        for words in (line.split("\t") for line in done.stderr.splitlines()):
            flag = dict(pairwise(words))
            match words[1:]:
                case ["group", "create", *_]:
                    group = f"{portal.subscription}/resourceGroups/{flag['--name']}"
                    portal.call("PUT", group, {"location": flag["--location"]})
                case ["role", "assignment", "create", *_]:
                    name = flag["--assignee-object-id"].removesuffix(".principalId")
                    self.roles[name].append((flag["--role"], flag["--scope"]))
                case ["identity", "federated-credential", "create", *_]:
                    self.trusted[flag["--identity-name"]].append((flag["--issuer"], flag["--subject"]))
                case ["variable", "set", name, *_]:
                    self.variables[name] = flag["--body"]

    def identity(self, name, trusted):
        (issuer,) = {issuer for issuer, _ in trusted}
        return self._sandbox.add_principal(self.roles[name], federated=(issuer, *(subject for _, subject in trusted)))
