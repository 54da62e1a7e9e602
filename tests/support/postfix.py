"""A private Postfix on loopback. It has no SMTP client and no DNS, so nothing can leave it."""

import os
import pwd
import shutil
import smtplib
import subprocess
from pathlib import Path

from tests.support.daemons import free_port, wait_until

SERVICES = """\
127.0.0.1:{port} inet n - {chroot} - - smtpd
cleanup unix n - {chroot} - 0 cleanup
pickup unix n - n 60 1 pickup
qmgr unix n - n 300 1 qmgr
rewrite unix - - n - - trivial-rewrite
bounce unix - - n - 0 bounce
defer unix - - n - 0 bounce
trace unix - - n - 0 bounce
flush unix n - n 1000? 0 flush
proxymap unix - - n - - proxymap
showq unix n - n - - showq
error unix - - n - - error
retry unix - - n - - error
discard unix - - n - - discard
virtual unix - n n - - virtual
anvil unix - - n - 1 anvil
postlog unix-dgram n - n - 1 postlogd
"""


class Postfix:
    """Delivers mail for example.test and outside.test to the Maildir `delivered`.

    `folder` must be open to the user postfix. Keyword arguments override main.cf.
    """

    def __init__(self, folder, milter, chroot=False, **overrides):
        self.folder, self.port = Path(folder), free_port()
        self.config = self.folder / "etc"
        self.queue = Path(overrides.get("queue_directory", self.folder / "queue"))
        self.delivered = self.folder / "mail" / "all"
        for name, owner in (("etc", 0), ("queue", 0), ("data", "postfix"), ("mail", "nobody")):
            (self.folder / name).mkdir(parents=True, exist_ok=True)
            shutil.chown(self.folder / name, owner)
        nobody = pwd.getpwnam("nobody")
        settings = {
            "compatibility_level": "3.6",
            "queue_directory": self.queue,
            "data_directory": self.folder / "data",
            "maillog_file": self.folder / "maillog",
            "maillog_file_prefixes": self.folder,
            "myhostname": "mx.example.test",
            "mydestination": "",
            "mynetworks": "127.0.0.0/8",
            "inet_interfaces": "127.0.0.1",
            "inet_protocols": "ipv4",
            "smtpd_peername_lookup": "no",
            "smtp_dns_support_level": "disabled",
            "alias_maps": "",
            "alias_database": "",
            "default_transport": "discard",
            "relay_transport": "discard",
            "local_transport": "discard",
            "local_header_rewrite_clients": "",
            "in_flow_delay": "0",
            "virtual_mailbox_domains": "example.test outside.test",
            "virtual_mailbox_base": self.delivered.parent,
            "virtual_mailbox_maps": "static:all/",
            "virtual_uid_maps": f"static:{nobody.pw_uid}",
            "virtual_gid_maps": f"static:{nobody.pw_gid}",
            "smtpd_milters": milter,
            "non_smtpd_milters": milter,
            "milter_default_action": "tempfail",
        } | overrides
        lines = [f"{name} = {value}\n" for name, value in settings.items()]
        (self.config / "main.cf").write_text("".join(lines))
        services = SERVICES.format(port=self.port, chroot="y" if chroot else "n")
        (self.config / "master.cf").write_text(services)

    def __enter__(self):
        self.backdate()
        self._control("start")
        return self

    def __exit__(self, *_):
        self._control("stop")

    def _control(self, verb):
        done = subprocess.run(["postfix", "-c", self.config, verb], capture_output=True, text=True)
        assert done.returncode == 0, done.stderr + self.log

    def backdate(self):
        """Postfix waits for configuration files that have only just changed."""
        subprocess.run(["touch", "-d", "1 minute ago", *self.config.iterdir()], check=True)

    def configure(self, *arguments):
        """Runs postconf, as in `configure("-e", "biff = no")`."""
        self.backdate()
        subprocess.run(["postconf", "-c", self.config, *arguments], check=True)
        self.backdate()

    def flush(self):
        subprocess.run(["postqueue", "-c", self.config, "-f"], check=True)

    def queued(self):
        queues = ("maildrop", "incoming", "active", "deferred")
        # os.walk, since it does not mind files and folders that vanish on the way.
        return sum(len(files) for name in queues for *_, files in os.walk(self.queue / name))

    @property
    def log(self):
        return "".join(file.read_text() for file in self.folder.glob("maillog"))

    def smtp(self):
        return smtplib.SMTP("127.0.0.1", self.port, "client.example.test", timeout=60)

    def take(self, count=1):
        """Waits for this many deliveries, and removes them from the Maildir."""
        wait_until(lambda: len(list(self.delivered.glob("new/*"))) >= count)
        files = sorted(self.delivered.glob("new/*"))
        messages = [file.read_bytes() for file in files]
        for file in files:
            file.unlink()
        return messages
