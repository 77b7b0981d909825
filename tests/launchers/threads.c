/* Uses libgomp as PyTorch does: a parallel region, then threads and forked workers of its own.
 * Prints how many CPUs each may run on, and the size of the OpenMP team. */
#define _GNU_SOURCE
#include <omp.h>
#include <pthread.h>
#include <sched.h>
#include <stdio.h>
#include <sys/wait.h>
#include <unistd.h>

static int cpus(void) {
    cpu_set_t set;
    return sched_getaffinity(0, sizeof set, &set) == 0 ? CPU_COUNT(&set) : 0;
}

static void *in_thread(void *count) {
    *(int *)count = cpus();
    return NULL;
}

int main(void) {
    int team = 0, thread = 0, status = 0;
#pragma omp parallel reduction(+ : team)
    team++;

    pthread_t id;
    if (pthread_create(&id, NULL, in_thread, &thread) != 0 || pthread_join(id, NULL) != 0)
        return 1;

    pid_t worker = fork();
    if (worker == 0)
        _exit(cpus());
    if (worker < 0 || waitpid(worker, &status, 0) < 0)
        return 1;

    printf("main=%d thread=%d worker=%d team=%d\n", cpus(), thread, WEXITSTATUS(status), team);
    return 0;
}
