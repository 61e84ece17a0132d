"""Building and running the programs that are compared. All traffic stays on loopback."""
import statistics
import subprocess
import sys
import time
from pathlib import Path

HERE = Path(__file__).parent
PGAS = "target/release/pgas"
OPEN_MPI = "--allow-run-as-root -n 2 --bind-to core --mca oob_tcp_if_include lo --mca btl_tcp_if_include lo"
HYDRA = "mpiexec.hydra -iface lo -bind-to core -n 2"
# name: (compiler, launch on shared memory, launch over TCP)
PEERS = {
    "oshmem": ("oshcc",
               f"UCX_TLS=posix,sysv,self oshrun {OPEN_MPI} --mca memory ^patcher",
               f"UCX_TLS=tcp,self oshrun {OPEN_MPI} --mca memory ^patcher --mca btl tcp,self"),
    "openmpi": ("mpicc.openmpi -DUSE_MPI",
                f"mpirun.openmpi {OPEN_MPI} --mca pml ob1 --mca btl vader,self",
                f"mpirun.openmpi {OPEN_MPI} --mca pml ob1 --mca btl tcp,self --mca osc pt2pt"),
    "mpich": ("mpicc.mpich -DUSE_MPI", HYDRA, f"MPIR_CVAR_NOLOCAL=1 UCX_TLS=tcp,self {HYDRA}"),
}


def build(compiler: str, source: str, program: Path, *flags: str) -> str:
    subprocess.run([*compiler.split(), "-O2", "-w", HERE / source, "-o", program, *flags], check=True)
    return str(program)


def build_applications(compiler: str, program: Path, *flags: str) -> str:
    first, *others = sorted(map(str, HERE.resolve().glob("applications/*.c")))
    return build(compiler, first, program, *others, *flags)


def output(command: list[str]) -> str:
    """What a command prints. It may start with assignments of variables."""
    done = subprocess.run(["timeout", "-k", "2", "120", "env", "UCX_NET_DEVICES=lo", *command],
                          stdin=subprocess.DEVNULL, capture_output=True, text=True)
    if done.returncode:
        sys.exit(f"{done.stderr[-2000:]}\n{' '.join(command)} exited with {done.returncode}")
    return done.stdout


def seconds(command: list[str]) -> float:
    start = time.perf_counter()
    output(command)
    return time.perf_counter() - start


def milliseconds(command: list[str]) -> float:
    """The median time that a command takes."""
    return 1e3 * statistics.median(seconds(command) for _ in range(5))


def figures(command: list[str]) -> dict[str, float]:
    """The lines "name value unit" that a command prints."""
    lines = (line.split() for line in output(command).splitlines())
    return {words[0]: float(words[1]) for words in lines if len(words) == 3 and words[2] in ("ns", "%", "MiB")}


class Rounds:
    """The figures of commands that were run in turns. A round has one run of each."""

    def __init__(self, commands: dict[str, list[str]], rounds: int):
        self.runs = [{name: figures(command) for name, command in commands.items()} for _ in range(rounds)]

    def median_of(self, figure) -> float:
        return statistics.median(figure(run) for run in self.runs)

    def median(self, name: str, row: str) -> float:
        return self.median_of(lambda run: run[name][row])

    def ratio(self, name: str, other: str, row: str) -> float:
        """The machine changes speed every few seconds, so only the runs of one round are compared with each other."""
        return self.median_of(lambda run: run[name][row] / run[other][row])
