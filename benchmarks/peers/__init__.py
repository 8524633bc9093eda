"""What an engineer would use instead. Each is tried at every setting of its small grid."""

from benchmarks.peers.harness import Peer
from benchmarks.peers.libraries import River, VowpalWabbit
from benchmarks.peers.mlp import Mlp
from benchmarks.peers.rls import Rls

GRIDS = {
    "linear RLS": (Rls, [{"forgetting": keep} for keep in (0.995, 0.999, 0.9999)]),
    "Fourier RLS": (
        Rls,
        [
            {"forgetting": keep, "features": 256, "frequency": frequency}
            for keep in (0.999, 0.9999)
            for frequency in (0.7, 1.5)
        ],
    ),
    "MLP": (Mlp, [{"rate": rate} for rate in (3e-4, 1e-3, 3e-3)]),
    "MLP with replay": (Mlp, [{"rate": rate, "replays": 4} for rate in (3e-4, 1e-3, 3e-3)]),
    "River": (River, [{"rate": rate} for rate in (0.03, 0.15, 0.4)]),
    "Vowpal Wabbit": (VowpalWabbit, [{"rate": rate} for rate in (0.1, 0.5)]),
}


def new_peer(name, log, history, **settings):
    return Peer(log, history, GRIDS[name][0], **settings)
