/* A main that says what it can see of its own surroundings.
 *
 *   probe report   print that, survive what PID 1 survives, then note each signal that it catches
 *   probe drop     become another user, and exit when told to
 */
#define _GNU_SOURCE
#include <dirent.h>
#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

static void print_lines(const char *path, const char *const *prefixes) {
  char line[512];
  FILE *file = fopen(path, "r");
  while (fgets(line, sizeof line, file))
    for (const char *const *prefix = prefixes; *prefix; prefix++)
      if (strncmp(line, *prefix, strlen(*prefix)) == 0) fputs(line, stdout);
  fclose(file);
}

/* The names in a folder that start with a digit. */
static void print_numbers(const char *label, const char *path) {
  DIR *folder = opendir(path);
  printf("%s:", label);
  for (struct dirent *entry; (entry = readdir(folder));)
    if (entry->d_name[0] >= '0' && entry->d_name[0] <= '9') printf(" %s", entry->d_name);
  puts("");
  closedir(folder);
}

static void report(char **argv) {
  char text[4096] = {0};
  struct stat input;
  printf("pid: %d\nparent: %d\ngroup: %d\nsession: %d\n", getpid(), getppid(), getpgrp(), getsid(0));
  printf("has children: %d\n", waitpid(-1, NULL, WNOHANG | __WALL) != -1 || errno != ECHILD);
  print_numbers("processes", "/proc");
  print_numbers("open files", "/proc/self/fd");
  print_lines("/proc/self/status", (const char *[]){"Name", "Umask", "Uid", "Gid", "Groups", "Threads",
      "SigPnd", "SigBlk", "SigIgn", "SigCgt", "Cap", "NoNewPrivs", "Seccomp", NULL});
  print_lines("/proc/self/limits", (const char *[]){"Max", NULL});
  for (char **word = argv; *word; word++) printf("argument: %s\n", *word);
  for (char **variable = environ; *variable; variable++) printf("environment: %s\n", *variable);
  printf("folder: %s\npriority: %d\n", getcwd(text, sizeof text), getpriority(PRIO_PROCESS, 0));
  fstat(0, &input);
  printf("input: %o\nterminal: %d\nforeground: %d\n", input.st_mode & S_IFMT, isatty(0), tcgetpgrp(0));
}

int main(int argc, char **argv) {
  setvbuf(stdout, NULL, _IONBF, 0);
  sigset_t signals;
  if (argc > 1 && strcmp(argv[1], "drop") == 0) {
    sigemptyset(&signals);
    sigaddset(&signals, SIGTERM);
    sigprocmask(SIG_BLOCK, &signals, NULL);
    if (setgid(1234) || setuid(1234)) return 1;
    puts("dropped");
    while (sigwaitinfo(&signals, NULL) < 0) {}
    puts("got SIGTERM");
    return 0;
  }
  report(argv);
  puts("reported");
  while (access("/host/catch", F_OK)) usleep(50000);
  sigfillset(&signals);
  sigprocmask(SIG_BLOCK, &signals, NULL);
  puts("catching");
  for (;;) printf("caught: %d\n", sigwaitinfo(&signals, NULL));
}
