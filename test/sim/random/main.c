/* SPDX-License-Identifier: BSD-3-Clause */
/* ulnet-sim: run seeds of the random simulator, and report as TAP. */
#include <ctype.h>
#include <getopt.h>
#include <inttypes.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/time.h>
#include <unistd.h>

#include "sim/random/run.h"

#define HANG_SECONDS 30 /* of CPU time, so that a busy machine does not fail a seed */

static const char usage[] =
	"usage: ulnet-sim [--seed FIRST] [--count N] [--kind KIND] [--trace] [--twice]\n"
	"Run N seeds (by default 1) from FIRST (by default 1), and stop at the first failure.\n"
	"  --kind   plain (the default), rails or routes\n"
	"  --trace  print all that happens\n"
	"  --twice  run each seed again afterwards, and require the same course of events\n";

static const char *const kind_names[KINDS] = {"plain", "rails", "routes"};

struct options {
	uint64_t first, count;
	enum kind kind;
	bool trace, twice;
};

/* What the signal handler prints after an assertion, a sanitizer report or an endless loop. */
static char verdict[512];

/* NOLINTBEGIN(bugprone-reserved-identifier): the sanitizers look for these names */
const char *__asan_default_options(void);
const char *__ubsan_default_options(void);

const char *
__asan_default_options(void)
{
	return "abort_on_error=1:quarantine_size_mb=8:malloc_context_size=4";
}

const char *
__ubsan_default_options(void)
{
	return "halt_on_error=1:abort_on_error=1:print_stacktrace=1";
}
/* NOLINTEND(bugprone-reserved-identifier) */

static void
on_death(int number)
{
	static const char endless[] = "# FAILED: the seed does not end\n";

	if (number == SIGVTALRM)
		(void)!write(STDOUT_FILENO, endless, sizeof(endless) - 1);
	(void)!write(STDOUT_FILENO, verdict, strlen(verdict));
	_exit(1);
}

static void
catch_deaths(void)
{
	struct sigaction action;

	signal(SIGABRT, on_death);
	signal(SIGVTALRM, on_death);
	/* If ASan has installed its handlers, keep them: their reports are more useful. */
	if (sigaction(SIGSEGV, NULL, &action) == 0 && action.sa_handler == SIG_DFL) {
		signal(SIGSEGV, on_death);
		signal(SIGBUS, on_death);
		signal(SIGFPE, on_death);
	}
}

static uint64_t
run_one(const char *program, const struct options *options, uint64_t seed, struct tally *tally)
{
	snprintf(verdict, sizeof(verdict),
		 "not ok 1 - seed %" PRIu64 "\n# replay it: %.300s --kind %s --seed %" PRIu64
		 " --trace\n1..1\n",
		 seed, program, kind_names[options->kind], seed);
	setitimer(ITIMER_VIRTUAL, &(struct itimerval){.it_value.tv_sec = HANG_SECONDS}, NULL);
	return run_seed(options->kind, seed, options->trace, tally);
}

/* The second pass goes backwards, so that state leaking from one seed to the next is caught. */
static void
run_all(const char *program, const struct options *options, struct tally *tally)
{
	uint64_t *digests = calloc(options->twice ? options->count : 1, sizeof(*digests));

	if (digests == NULL)
		abort();
	for (uint64_t i = 0; i < options->count; i++)
		digests[options->twice ? i : 0] =
			run_one(program, options, options->first + i, tally);
	for (uint64_t i = options->count; options->twice && i-- > 0;) {
		bool same = run_one(program, options, options->first + i, tally) == digests[i];

		if (!same || (i != 0 && digests[i] == digests[i - 1])) {
			printf("# %s\n", same ? "two seeds have one digest" : "the replay differs");
			abort();
		}
	}
	free(digests);
}

static bool
parse_number(const char *name, const char *text, uint64_t least, uint64_t *value)
{
	char *end;

	errno = 0;
	*value = strtoull(text, &end, 10);
	if (isdigit((unsigned char)text[0]) && *end == '\0' && errno == 0 && *value >= least)
		return true;
	fprintf(stderr, "ulnet-sim: %s takes a whole number from %" PRIu64 "\n", name, least);
	return false;
}

static bool
parse_kind(const char *text, enum kind *kind)
{
	for (*kind = 0; *kind < KINDS; ++*kind)
		if (strcmp(text, kind_names[*kind]) == 0)
			return true;
	fputs("ulnet-sim: --kind takes plain, rails or routes\n", stderr);
	return false;
}

static bool
parse(int argc, char **argv, struct options *options)
{
	static const struct option known[] = {
		{"seed", required_argument, NULL, 's'},
		{"count", required_argument, NULL, 'n'},
		{"trace", no_argument, NULL, 't'},
		{"twice", no_argument, NULL, '2'},
		{"help", no_argument, NULL, 'h'},
		{"kind", required_argument, NULL, 'k'},
		{0},
	};
	bool ok = true;
	int option;

	while (ok && (option = getopt_long(argc, argv, "", known, NULL)) != -1) {
		if (option == 's')
			ok = parse_number("--seed", optarg, 0, &options->first);
		else if (option == 'n')
			ok = parse_number("--count", optarg, 1, &options->count);
		else if (option == 'k')
			ok = parse_kind(optarg, &options->kind);
		else if (option == 'h')
			exit(fputs(usage, stdout) == EOF);
		else
			ok = option != '?';
		options->trace |= option == 't';
		options->twice |= option == '2';
	}
	return ok && optind == argc;
}

int
main(int argc, char **argv)
{
	struct options options = {.first = 1, .count = 1};
	struct tally tally = {0};

	if (!parse(argc, argv, &options)) {
		fputs(usage, stderr);
		return 2;
	}
	setvbuf(stdout, NULL, _IOLBF, 0);
	catch_deaths();
	run_all(argv[0], &options, &tally);
	snprintf(verdict, sizeof(verdict), "Bail out! a failure at exit\n");
#define PRINT_TALLY(name) printf("# %-20s %12" PRIu64 "\n", #name, tally.name);
	TALLIES(PRINT_TALLY)
	printf("ok 1 - seeds %" PRIu64 " to %" PRIu64 "%s\n1..1\n", options.first,
	       options.first + options.count - 1, options.twice ? ", each twice" : "");
	return 0;
}
