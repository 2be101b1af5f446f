"""A real MPI program, for the tests of launchers."""

import subprocess

SOURCE = r"""
#include <mpi.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static const char *variable(const char *name) { return getenv(name) ? getenv(name) : "-"; }

/* usage: ranks CASE SIZE. The case "trusting" believes any size of the world. */
int main(int argc, char **argv) {
  int rank, size, one = 1, sum;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &size);
  if (rank == size - 1) {
    if (!strcmp(argv[1], "crash")) raise(SIGSEGV);
    if (!strcmp(argv[1], "fail")) exit(3);
    if (!strcmp(argv[1], "abort")) MPI_Abort(MPI_COMM_WORLD, 3);
    if (!strcmp(argv[1], "leave")) exit(0);
    if (!strcmp(argv[1], "hang")) {
      FILE *file = fopen("hung.pid", "w");
      fprintf(file, "%d", getpid());
      fclose(file);
      sleep(600);
    }
  }
  if (!strcmp(argv[1], "leave")) sleep(600);
  MPI_Allreduce(&one, &sum, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
  printf("seen %s %d/%d %s %s %s\n", argv[1], rank, sum, variable("SLURMD_NODENAME"),
         variable("ROCR_VISIBLE_DEVICES"), variable("CUDA_VISIBLE_DEVICES"));
  MPI_Finalize();
  return strcmp(argv[1], "trusting") && sum != atoi(argv[2]);
}
"""

# Ranks talk over loopback or shared memory only, and do not spin while they wait. Over UCX's TCP,
# MPICH 4.0 sometimes hangs in MPI_Finalize.
ENVIRONMENT = {
    "OMPI_ALLOW_RUN_AS_ROOT": "1",
    "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1",
    "OMPI_MCA_pml": "ob1",
    "OMPI_MCA_btl": "self,tcp",
    "OMPI_MCA_btl_tcp_if_include": "lo",
    "OMPI_MCA_oob_tcp_if_include": "lo",
    "OMPI_MCA_mpi_yield_when_idle": "1",
    "UCX_TLS": "self,sm",
}


def compile_ranks(folder, mpi):
    (folder / "ranks.c").write_text(SOURCE)
    subprocess.run([f"mpicc.{mpi}", "ranks.c", "-o", mpi], cwd=folder, check=True)
    return folder / mpi


def seen(log):
    """What each rank printed: case, rank/size, node, and AMD's and NVIDIA's variables."""
    return sorted(line[5:] for line in log.splitlines() if line.startswith("seen "))
