"""The network between a node and its database."""

import signal

from deploy.local.programs import Program, find


class Relay(Program):
    """Passes TCP on. Paused, it is a cut that swallows packets, and delivers them late."""

    def start(self, target):
        config = self.log_path.with_suffix(".cfg")
        config.write_text(
            "global\n nbthread 1\n maxconn 100\nlisten relay\n mode tcp\n timeout connect 5s\n"
            f" timeout client 1h\n timeout server 1h\n bind 127.0.0.1:{self.port}\n"
            f" server database 127.0.0.1:{target}\n"
        )
        self._spawn([find("haproxy"), "-db", "-f", config])
        return self._wait_for(self._listens)

    def stop(self, number=signal.SIGKILL):
        return super().stop(number)
