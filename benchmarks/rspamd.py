"""A private rspamd that does no more than milterd: Bayes, and headers. It has no network at all."""

import shutil
import subprocess
from contextlib import ExitStack, contextmanager
from string import Template

from tests.support.daemons import wait_until

SETTINGS = """
options {
    pidfile = "$folder/pid"; tempdir = "$folder"; hs_cache_dir = "$folder"; filters = "";
    url_tld = "/usr/share/rspamd/effective_tld_names.dat"; disable_monitoring = true;
    words_decay = 600; allow_raw_input = true;
    dns { nameserver = ["127.0.0.1:1"]; timeout = 0.01s; retransmits = 1; sockets = 1; }
}
logging { type = "file"; filename = "$folder/log"; level = "warning"; }
actions { add_header = 6; reject = 1000; }
modules { path = "$folder/modules"; }
milter_headers { use = ["x-spamd-result"]; skip_local = false; }
group "statistics" { symbols { BAYES_SPAM { weight = 5; } BAYES_HAM { weight = -3; } } }
classifier "bayes" {
    backend = "redis"; servers = "$folder/redis.sock"; new_schema = true; min_learns = 1;
    tokenizer { name = "osb"; } cache {}
    statfile { symbol = "BAYES_SPAM"; spam = true; }
    statfile { symbol = "BAYES_HAM"; spam = false; }
}
worker "controller" { bind_socket = "$folder/control.sock"; }
worker "rspamd_proxy" {
    bind_socket = "$folder/milter.sock mode=0666"; milter = yes; count = $workers;
    upstream "local" { default = yes; self_scan = yes; }
}
"""


@contextmanager
def _offline(command, socket):
    command = ["unshare", "--net", *map(str, command)]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
        try:
            wait_until(socket.exists, seconds=180)
            yield process.pid
        finally:
            process.terminate()


@contextmanager
def trained_rspamd(folder, training, workers):
    """Yields its milter socket and the ids of its processes."""
    (folder / "modules").mkdir()
    shutil.copy("/usr/share/rspamd/plugins/milter_headers.lua", folder / "modules")
    (folder / "rspamd.conf").write_text(
        Template(SETTINGS).substitute(folder=folder, workers=workers)
    )
    shutil.chown(folder, "_rspamd")
    redis = ["redis-server", "--port", 0, "--dir", folder, "--save", ""]
    redis += ["--unixsocket", folder / "redis.sock", "--unixsocketperm", 777]
    rspamd = ["rspamd", "-f", "-u", "_rspamd", "-g", "_rspamd", "-c", folder / "rspamd.conf"]
    rspamd += [f"--var={name}={folder}" for name in ("DBDIR", "RUNDIR", "LOCAL_CONFDIR")]
    with ExitStack() as stack:
        pids = [
            stack.enter_context(_offline(redis, folder / "redis.sock")),
            stack.enter_context(_offline(rspamd, folder / "milter.sock")),
        ]
        for label, mail in training.items():
            learn = ["rspamc", "-h", folder / "control.sock", f"learn_{label}", mail]
            assert b"success = true" in subprocess.run(learn, capture_output=True).stdout
        yield folder / "milter.sock", pids
