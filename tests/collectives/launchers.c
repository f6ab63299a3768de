/* The MLP example chooses its device from the environment variables that each launcher sets. The
 * test backend has two devices. */
#include "../../examples/mlp/settings.h"
#include "support/host_backend.h"

#include <getopt.h>
#include <stdlib.h>

typedef struct launch {
    const char *variables[4][2];
    bool is_in_job;
    int index;
} launch;

static const launch launches[] = {
    {{{"OMPI_COMM_WORLD_SIZE", "2"}, {"OMPI_COMM_WORLD_LOCAL_RANK", "1"}}, true, 1},
    {{{"PMI_SIZE", "2"}, {"MPI_LOCALRANKID", "1"}}, true, 1},
    {{{"PMI_SIZE", "2"}, {"SLURM_STEP_NUM_TASKS", "2"}, {"SLURM_LOCALID", "1"}}, true, 1},
    {{{"SLURM_STEP_NUM_TASKS", "4"}, {"SLURM_LOCALID", "3"}}, true, 1}, /* by PMIx */
    {{{"SLURM_STEP_NUM_TASKS", "2"}, {"SLURM_LOCALID", "0"}}, true, 0},
    {{{"OMPI_COMM_WORLD_SIZE", "2"}, {"OMPI_COMM_WORLD_LOCAL_RANK", "1"}, {"SLURM_LOCALID", "0"}},
     true,
     1},
    {{{"SLURM_NTASKS", "2"}, {"SLURM_LOCALID", "0"}}, false, 0}, /* a batch script */
    {{{"SLURM_STEP_NUM_TASKS", "1"}, {"SLURM_LOCALID", "0"}}, false, 0},
};

TEST(each_rank_of_a_machine_takes_its_own_device) {
    use_host_backend();
    FOR_EACH(each, launches) {
        checking("launch %d", (int)(each - launches));
        FOR_EACH(other, launches)
        for (int i = 0; other->variables[i][0]; i++) unsetenv(other->variables[i][0]);
        for (int i = 0; each->variables[i][0]; i++)
            setenv(each->variables[i][0], each->variables[i][1], 1);
        optind = 1;
        const settings chosen = settings_parse(
            2, (char *[]){(char[]){"mlp"}, (char[]){"--device=privateuseone"}, NULL});
        assert_int_equal(chosen.is_in_job, each->is_in_job);
        assert_int_equal(chosen.device.index, each->index);
    }
}
