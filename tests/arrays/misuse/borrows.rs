use pgas::prelude::*;

fn window_kept_past_enter(world: &mut Team, mut array: Shared<u64>) {
    let window = world.enter(array.as_window());
    world.enter(array.as_local()); //~ E0499
    window.put(0, 1);
}

fn slice_kept_past_enter(world: &mut Team, mut array: Shared<u64>) {
    let mine = world.enter(array.as_local());
    world.enter(array.as_atomics()); //~ E0499
    mine[0] = 1;
}

fn neighbours_part_kept_past_enter(world: &mut Team, mut array: Shared<u64>) -> u64 {
    let theirs = world.enter(array.as_frozen()).part(1).unwrap();
    world.enter(array.as_window()); //~ E0499
    theirs[0]
}

fn iterator_kept_past_enter(world: &mut Team, mut array: Shared<u64>) -> u64 {
    let elements = world.enter(array.as_frozen()).iter();
    world.enter(array.as_local()); //~ E0499
    elements.sum()
}

fn view_kept_past_drop(world: &mut Team, mut array: Shared<u64>) {
    let atomics = world.enter(array.as_atomics());
    drop(array); //~ E0505
    atomics.add(0, 1);
}

fn view_kept_by_a_thread(world: &mut Team, mut array: Shared<u64>) {
    let window = world.enter(array.as_window()); //~ E0597
    std::thread::spawn(move || window.put(0, 1));
}

fn one_array_in_two_phases(world: &mut Team, mut array: Shared<u64>) {
    world.enter((array.as_local(), array.as_window())); //~ E0499
}

fn one_request_used_twice(world: &mut Team, mut array: Shared<u64>) {
    let request = array.as_local();
    world.enter((request, request)); //~ E0382
}

fn frozen_part_written(frozen: Frozen<'_, u64>) {
    frozen.local()[0] = 1; //~ E0594
}

fn buffer_dies_inside_the_scope(frozen: Frozen<'_, u64>) {
    pgas::nonblocking(|scope| {
        let mut buffer = [0; 8];
        scope.get_slice(frozen, 0, &mut buffer); //~ E0597
    });
}

fn buffer_read_in_flight(frozen: Frozen<'_, u64>, mut buffer: [u64; 8]) -> u64 {
    pgas::nonblocking(|scope| {
        std::mem::forget(scope.get_slice(frozen, 0, &mut buffer));
        buffer[0] //~ E0503
    })
}

fn source_freed_in_flight(window: Window<'_, u64>, mut values: Vec<u64>) {
    let values = &mut values;
    pgas::nonblocking(|scope| {
        scope.put_slice(window, 0, values);
        values.clear(); //~ E0502
    });
}

fn request_escapes_the_scope(frozen: Frozen<'_, u64>, buffer: &mut [u64]) {
    let mut escaped = None;
    pgas::nonblocking(|scope| escaped = Some(scope.get_slice(frozen, 0, buffer))); //~ E0521
}

fn phase_changes_under_a_transfer(world: &mut Team, array: &mut Shared<u64>) {
    pgas::nonblocking(|scope| {
        scope.put_slice(world.enter(array.as_window()), 0, &[1]);
        world.enter(array.as_local()); //~ E0499
    });
}

fn remembered_view_kept_past_enter(world: &mut Team, mut array: Shared<u64>) {
    let window = array.window();
    world.enter(array.as_local()); //~ E0502
    window.put(0, 1);
}

fn remembered_slice_kept_past_enter(world: &mut Team, mut array: Shared<u64>) -> u64 {
    let mine = array.local();
    world.enter(array.as_window()); //~ E0502
    mine[0]
}

fn part_read_while_it_is_written(mut array: Shared<u64>) {
    let mine = array.local_mut();
    let again = array.local(); //~ E0502
    mine[0] = again[0];
}

fn part_written_through_a_shared_reference(array: &Shared<u64>) {
    array.local_mut()[0] = 1; //~ E0596
}

fn remembered_view_taken_while_a_request_is_open(world: &mut Team, mut array: Shared<u64>) {
    let request = array.as_window();
    let mine = array.local(); //~ E0502
    world.enter(request).put(0, mine[0]);
}

fn phase_changes_under_a_thread(world: &mut Team, mut array: Shared<u64>) {
    std::thread::scope(|threads| {
        threads.spawn(|| array.atomics().add(0, 1));
        world.enter(array.as_local()); //~ E0502
    });
}

fn phase_changes_under_a_leaked_request(world: &mut Team, mut array: Shared<u64>) {
    pgas::nonblocking(|scope| {
        std::mem::forget(scope.put_slice(array.window(), 0, &[1]));
        world.enter(array.as_local()); //~ E0502
    });
}

fn one_array_twice_in_a_list(world: &mut Team, mut array: Shared<u64>) {
    world.enter(vec![array.as_local().without_view(), array.as_window().without_view()]); //~ E0499
}
