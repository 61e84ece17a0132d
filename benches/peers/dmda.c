// Ghost updates of a periodic cube of doubles with PETSc: dmda SIDE REPEATS.
//
// A DMDA has two calls for it, and both also copy the interior. So a third row times a PetscSF of the ghosts alone, which
// a program would have to build for itself.
#include "batches.h"
#include <petscdmda.h>
#include <petscsf.h>

static DM da;
static Vec global, local;
static PetscSF ghosts;
static PetscInt side, xs, ys, zs, xm, ym, zm;

static void from_global(void) {
    DMGlobalToLocalBegin(da, global, INSERT_VALUES, local);
    DMGlobalToLocalEnd(da, global, INSERT_VALUES, local);
}

static void in_place(void) {
    DMLocalToLocalBegin(da, local, INSERT_VALUES, local);
    DMLocalToLocalEnd(da, local, INSERT_VALUES, local);
}

static void ghosts_alone(void) {
    PetscScalar *cells;
    VecGetArray(local, &cells);
    PetscSFBcastBegin(ghosts, MPIU_SCALAR, cells, cells, MPI_REPLACE);
    PetscSFBcastEnd(ghosts, MPIU_SCALAR, cells, cells, MPI_REPLACE);
    VecRestoreArray(local, &cells);
}

static double label(int k, int j, int i) {
    return (((k + side) % side * side + (j + side) % side) * side + (i + side) % side);
}

// Along how many axes a cell lies outside this rank's part.
static int outside(int k, int j, int i) {
    return (k < zs || k >= zs + zm) + (j < ys || j >= ys + ym) + (i < xs || i >= xs + xm);
}

#define FOR_EACH_CELL_AND_GHOST \
    for (int k = zs - 1; k <= zs + zm; k++) \
        for (int j = ys - 1; j <= ys + ym; j++) \
            for (int i = xs - 1; i <= xs + xm; i++)

static void run(const char *shape, const char *call, int reach, int repeats, void (*update)(void)) {
    PetscScalar ***cells, ***owned;
    DMDAVecGetArray(da, local, &cells);
    DMDAVecGetArray(da, global, &owned);
    FOR_EACH_CELL_AND_GHOST cells[k][j][i] = outside(k, j, i) ? -1 : (owned[k][j][i] = label(k, j, i));
    DMDAVecRestoreArray(da, global, &owned);
    DMDAVecRestoreArray(da, local, &cells);
    char name[40];
    snprintf(name, sizeof name, "%s_%s", shape, call);
    time_batches(name, repeats, update);
    DMDAVecGetArray(da, local, &cells);
    FOR_EACH_CELL_AND_GHOST check(outside(k, j, i) > reach || cells[k][j][i] == label(k, j, i), name);
    DMDAVecRestoreArray(da, local, &cells);
}

// The slabs are equally thick, so a cell's owner and place follow from its index.
static void plan_ghosts_alone(int reach) {
    PetscInt len = (xm + 2) * (ym + 2) * (zm + 2), count = 0, offset = 0, *leaves;
    PetscSFNode *roots;
    PetscMalloc1(len - xm * ym * zm, &leaves);
    PetscMalloc1(len - xm * ym * zm, &roots);
    FOR_EACH_CELL_AND_GHOST {
        if (outside(k, j, i) > 0 && outside(k, j, i) <= reach) {
            int z = (k + side) % side, y = (j + side) % side, x = (i + side) % side;
            roots[count] = (PetscSFNode){z / zm, ((z % zm + 1) * (ym + 2) + y + 1) * (xm + 2) + x + 1};
            leaves[count++] = offset;
        }
        offset++;
    }
    PetscSFCreate(PETSC_COMM_WORLD, &ghosts);
    PetscSFSetGraph(ghosts, len, count, leaves, PETSC_OWN_POINTER, roots, PETSC_OWN_POINTER);
    PetscSFSetUp(ghosts);
}

int main(int argc, char **argv) {
    PetscInitializeNoArguments();
    int repeats = atoi(argv[2]), ranks;
    side = atoi(argv[1]);
    MPI_Comm_size(PETSC_COMM_WORLD, &ranks);
    for (int reach = 1; reach <= 3; reach += 2) {
        const char *shape = reach == 1 ? "star" : "box";
        // Slabs across the slowest axis, as ours are.
        DMDACreate3d(PETSC_COMM_WORLD, DM_BOUNDARY_PERIODIC, DM_BOUNDARY_PERIODIC, DM_BOUNDARY_PERIODIC,
                     reach == 1 ? DMDA_STENCIL_STAR : DMDA_STENCIL_BOX, side, side, side, 1, 1, ranks, 1, 1,
                     NULL, NULL, NULL, &da);
        DMSetUp(da);
        DMCreateGlobalVector(da, &global);
        DMCreateLocalVector(da, &local);
        DMDAGetCorners(da, &xs, &ys, &zs, &xm, &ym, &zm);
        plan_ghosts_alone(reach);
        run(shape, "from_global", reach, repeats, from_global);
        run(shape, "in_place", reach, repeats, in_place);
        run(shape, "ghosts_alone", reach, repeats, ghosts_alone);
        PetscSFDestroy(&ghosts);
        VecDestroy(&local);
        VecDestroy(&global);
        DMDestroy(&da);
    }
    return PetscFinalize();
}
