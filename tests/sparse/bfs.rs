//! The parts of the `bfs` example: its reader, its search and its checks.

#[path = "../../examples/bfs/edge_list.rs"]
mod edge_list;
#[path = "../../examples/bfs/format.rs"]
mod format;
#[path = "../../examples/bfs/graph.rs"]
mod graph;
#[path = "../../examples/bfs/kronecker.rs"]
mod kronecker;
#[path = "../../examples/bfs/line.rs"]
mod line;
#[path = "../../examples/bfs/tree.rs"]
mod tree;

use graph::Graph;
use pgas::prelude::*;
use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::path::Path;
use tree::Tree;

/// Each vertex that a serial search reaches, with its level.
fn serial_levels(edges: &[[u64; 2]]) -> BTreeMap<u64, u32> {
    let arcs: BTreeSet<_> = edges.iter().flat_map(|&[a, b]| [(a, b), (b, a)]).collect();
    let root = arcs.first().unwrap().0;
    let (mut levels, mut queue) = (BTreeMap::from([(root, 1)]), VecDeque::from([(root, 1)]));
    while let Some((id, level)) = queue.pop_front() {
        for &(_, next) in arcs.range((id, 0)..=(id, u64::MAX)) {
            levels.entry(next).or_insert_with(|| {
                queue.push_back((next, level + 1));
                level + 1
            });
        }
    }
    levels
}

fn check_search(world: &mut Team, graph: &Graph, edges: &[[u64; 2]]) {
    let (tree, serial) = (Tree::search(world, graph), serial_levels(edges));
    assert!(graph.ids.iter().zip(&tree.levels).all(|(id, level)| serial.get(id).unwrap_or(&0) == level));
    assert_eq!((Some(&tree.depth), tree.faults(world, graph)), (serial.values().max(), 0));
    let distinct: BTreeSet<_> =
        edges.iter().filter(|[a, b]| a != b).map(|&[a, b]| (a.min(b), a.max(b))).collect();
    assert_eq!(world.all_reduce(graph.arcs(), |a, b| a + b), 2 * distinct.len());
}

/// Reads a file that holds `text`.
fn read(world: &mut Team, text: &[u8]) -> Result<Graph, String> {
    let name = format!("edges-{}.txt", world.broadcast(std::process::id(), 0));
    let path = Path::new(env!("CARGO_TARGET_TMPDIR")).join(name);
    if world.rank() == 0 {
        std::fs::write(&path, text).unwrap();
    }
    world.barrier();
    let graph = edge_list::read(world, &path);
    if world.rank() == 0 {
        std::fs::remove_file(&path).unwrap();
    }
    graph
}

#[pgas::test(pes = [1, 3, 7], on = one_node)]
fn edge_lists_are_read_as_people_save_them(world: &mut Team) {
    let edges = [[5, 70], [70, 900], [900, u64::MAX], [5, 900], [8, 9]];
    let texts: [&[u8]; 4] = [
        b"5 70\n70 900\n900 18446744073709551615\n5 900\n8 9\n",
        b"# Nodes: 6\r\n% caf\xe9\r\n\r\n5\t70\r\n 70  900 0.5\r\n900\t18446744073709551615\r\n \t\r\n5 900\r\n8 9",
        b"\xef\xbb\xbf5,70,x\n70, 900\n,,\n\"900\",\"18446744073709551615\"\n5;900\n8 , 9,\n",
        b"70 5\n5 70\n5 5\n900 70\n18446744073709551615 900\n900 5\n900 5\n9 8\n\n\n# end",
    ];
    for text in texts {
        let graph = read(world, text).unwrap();
        check_search(world, &graph, &edges);
    }
    // The shares of the file end at every place in a line, and some are empty. The root has only a loop.
    for padding in 0..12 {
        let graph = read(world, ("1 1\n2 3".to_owned() + &"\n".repeat(padding)).as_bytes()).unwrap();
        check_search(world, &graph, &[[1, 1], [2, 3]]);
    }

    for bad in ["7", "7 x", "-1 2", "1.5 2", "1,,2", ",1,2", "1 18446744073709551616", "# a\r1 2"] {
        for before in [0, 13, 40] {
            let text =
                format!("{}{bad}\n{}worse\n", "# c\n\n1 2\n".repeat(before), "3 4\n".repeat(40 - before));
            let fault = read(world, text.as_bytes()).err().unwrap();
            assert!(fault.starts_with(&format!("line {}: ", 3 * before + 1)), "{bad}: {fault}");
        }
    }
    assert_eq!(read(world, b"# nothing\n").err().unwrap(), "there is no edge in it");
    assert!(edge_list::read(world, Path::new("no such file")).err().unwrap().starts_with("No such file"));
}

#[pgas::test(pes = [1, 3, 7], on = one_node)]
fn a_header_or_a_size_line_is_no_edge(world: &mut Team) {
    let texts = [
        "%%MatrixMarket matrix coordinate pattern general\n3 5 2\n1 3\n2 5\n",
        "%%MatrixMarket matrix coordinate real symmetric\r\n% by hand\r\n\r\n  5  5  2\r\n3 1 -1.5e3\r\n5 2 0",
        "\u{feff}%%matrixmarket MATRIX Coordinate complex hermitian\n9 9 2\n3 1 1 2\n%\n5 2 0.5 -1\n\n",
        "%MatrixMarket matrix coordinate integer skew-symmetric\n5\t5\t2\n3 1 7\n5 2 7\n",
        "id_1,id_2\n1,3\n2,5\n",
        "# roads\n\n\"From node\";\"To node\";km\r\n1;3;0,5\r\n2;5;7\r\n",
        "\u{feff}source  target\n1 3\n2 5",
    ];
    for text in texts {
        let graph = read(world, text.as_bytes()).unwrap();
        check_search(world, &graph, &[[1, 3], [2, 5]]);
    }
    // Below a header, a line is an edge even if it could be the sizes.
    let graph = read(world, b"from to\n3 2\n1 2\n1 3\n").unwrap();
    check_search(world, &graph, &[[3, 2], [1, 2], [1, 3]]);
}

#[pgas::test(pes = [1, 4], on = one_node)]
fn other_formats_and_damaged_files_are_refused(world: &mut Team) {
    let matrix = |rest: &str| format!("%%MatrixMarket matrix coordinate pattern general\n%\n{rest}");
    let matrices = [
        (matrix("3 5 3\n1 3\n2 5\n"), "promises 3 entries, but it has 2"),
        (matrix("3 5 1\n1 3\n2 5\n"), "promises 1 entries, but it has 2"),
        (matrix("3 5 2\n1 3\n5 2\n"), "line 5: the entry (5, 2) is outside rows 1 to 3"),
        (matrix("3 5 2\n1 0\n2 5\n"), "line 4: the entry (1, 0) is outside"),
        (matrix("1 3\n2 5\n"), "line 3: expected the numbers of rows"),
        (matrix(""), "there is no edge"),
    ];
    let others = [
        ("%%MatrixMarket matrix array real general\n2 1\n1\n2\n", "line 1: expected Matrix Market's format"),
        ("3 5 2\n1 3\n2 5\n", "the numbers of vertices and edges"),
        ("5 2\n1 3\n2 5\n", "the numbers of vertices and edges"),
        // A ring, a clique with a vertex apart, and a triangle with weights on its edges and then on its vertices too.
        ("4 4\n2 4\n1 3\n2 4\n1 3\n", "METIS"),
        ("% a clique\n5 6\n2 3 4\n1 3 4\n1 2 4\n1 2 3\n\n", "METIS"),
        ("3 3 001\n2 7 3 8\n1 7 3 9\n1 8 2 9\n", "METIS"),
        ("3 3 11 2\n5 5 2 7 3 8\n5 5 1 7 3 9\n5 5 1 8 2 9\n", "METIS"),
        ("1 2 3 4\n2 1\n3 1 4\n4 1 3 5\n5 4\n", "adjacency lists"),
        ("c DIMACS\np sp 2 1\na 1 2 7\n", "line 2: expected two vertex ids"),
        ("*Vertices 2\n*Edges\n1 2\n", "line 1: expected two vertex ids"),
        ("id,source,target\n0,1,3\n", "line 1: expected the two ends of an edge in the first two columns"),
        (",a,b\n0,1,3\n", "line 1: expected two vertex ids"),
        ("a,b\n1,3\na,b\n2,5\n", "line 3: expected two vertex ids"),
    ];
    for (text, words) in matrices.iter().map(|(text, words)| (text.as_str(), *words)).chain(others) {
        let fault = read(world, text.as_bytes()).err().unwrap_or_else(|| panic!("{text:?} was read"));
        assert!(fault.contains(words), "{text:?}: {fault}");
    }
}

#[test]
fn a_line_with_two_readings_is_refused() {
    let plain = [
        "1,200",
        "1,200,7",
        "1, 200, 7",
        "1,200 # a road",
        "1,200 0.5",
        "1;200;0,500",
        "1 200 7,000",
        "1.0\t200.0",
    ];
    for text in plain {
        assert_eq!(line::parse(text.as_bytes()), Ok(Some([1, 200])), "{text}");
    }
    for text in ["#N/A means no road", "#1 200", "\"# from, to\"", "%N/A 7"] {
        assert_eq!(line::parse(text.as_bytes()), Ok(None), "{text}");
    }
    let grouped = ["1,200\t7", "7 1,200", "1,234,567;8,000", "7,\"1,200\"", "7\t1\u{a0}200", "7\t1.000"];
    for text in grouped.into_iter().chain(["#N/A\t7", "#REF!,#REF!", "7 1.23457E+11"]) {
        let fault = line::parse(text.as_bytes()).expect_err(text);
        assert!(fault.ends_with(&format!("but found {text:?}")), "{fault}");
    }
}

#[pgas::test(pes = 5, on = [one_node, mixed])]
fn the_search_equals_a_serial_one_and_no_pe_holds_the_graph(world: &mut Team) {
    let all: Vec<_> = kronecker::edges(11, 0, 1).collect();
    let graph = Graph::new(world, kronecker::edges(11, world.rank(), world.size()));
    check_search(world, &graph, &all);
    assert!(3 * graph.arcs() < world.all_reduce(graph.arcs(), |a, b| a + b));

    // Every id of this path is a multiple of the number of PEs.
    let path: Vec<_> = (1..300).map(|step| [5 * step, 5 * step + 5]).collect();
    let graph = Graph::new(world, path.iter().copied().skip(world.rank()).step_by(world.size()));
    check_search(world, &graph, &path);
    assert!(3 * graph.arcs() < 2 * path.len());
}

#[pgas::test(pes = 3, on = one_node)]
fn a_wrong_tree_is_found_out(world: &mut Team) {
    // A square with a tail, and an edge apart.
    let graph = Graph::new(world, [[1, 2], [1, 3], [2, 4], [3, 4], [4, 5], [8, 9]].into_iter());
    let places: Vec<_> = (0..).zip(&graph.ids).map(|(k, &id)| [id, graph::place(world.rank(), k)]).collect();
    let places = world.all_gather_varying(&places);
    let place_of = |id: u64| places.iter().flatten().find(|pair| pair[0] == id).unwrap()[1];
    // Each is a list of vertices with their levels and parents.
    let wrongs: [&[[u64; 3]]; 7] = [
        &[[5, 0, 4]],
        &[[2, 2, 4]],
        &[[5, 4, 2]],
        &[[5, 3, 2]],
        &[[3, 4, 4]],
        &[[1, 1, 2]],
        &[[8, 2, 9], [9, 1, 8]],
    ];
    for wrong in wrongs {
        let mut tree = Tree::search(world, &graph);
        for &[id, level, parent] in wrong {
            if let Ok(vertex) = graph.ids.binary_search(&id) {
                (tree.levels[vertex], tree.parents[vertex]) = (level as u32, place_of(parent));
            }
        }
        assert!(tree.faults(world, &graph) > 0, "{wrong:?}");
    }
}
