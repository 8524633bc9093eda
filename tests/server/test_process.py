import signal
import socket

import pytest

from tests.server.wire import create, in_process, learn_frames, snapshot, stream
from tests.serving import Server


def test_a_clean_stop_tells_the_streams_and_leaves_nothing_to_replay(tmp_path):
    with Server(tmp_path / "data") as server:
        generation = create(server, "arm")["generation"]
        with stream(server, "arm", "run") as wire:
            for frame in learn_frames(20):
                wire.ask(frame)
            assert server.stop() == 0
            assert wire.closed().code == 1012
        assert "ERROR" not in server.log
        assert [path.name for path in server.data_dir.glob("models/*/*")] == ["checkpoint"]
        server.start()
        with stream(server, "arm", "run") as wire:
            assert (wire.hello["generation"], wire.hello["last_seq"]) == (generation, 20)
        assert snapshot(server, "arm") == in_process(20).to_bytes()


@pytest.mark.parametrize("shortcut", [True, False])
def test_a_stop_is_clean_when_a_stream_closes_at_the_same_moment(tmp_path, shortcut):
    with Server(tmp_path / "data", shortcut=shortcut) as server:
        create(server, "arm")
        with stream(server, "arm", "run") as wire:
            wire.ask(learn_frames(1)[0])
            server.process.send_signal(signal.SIGSTOP)
            wire.socket.socket.sendall(bytes([0x88, 0x80, 0, 0, 0, 0]))  # a masked close frame
            server.process.send_signal(signal.SIGTERM)
            server.process.send_signal(signal.SIGCONT)
            assert server.process.wait(60) == 0, server.log
        assert [path.name for path in server.data_dir.glob("models/*/*")] == ["checkpoint"]


def test_a_second_server_on_the_same_folder_is_refused(server, tmp_path):
    (tmp_path / "link").symlink_to(server.data_dir)
    with pytest.raises(RuntimeError, match="Error: another server is using the data folder"):
        Server(tmp_path / "link").start()
    assert server.http.get("/readyz").status_code == 200


def test_a_port_that_is_taken_is_named(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        with pytest.raises(RuntimeError, match=f"Error: cannot listen on 127.0.0.1:{port}"):
            Server(tmp_path / "data", port=port).start()
