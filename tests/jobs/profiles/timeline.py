"""Reads a trace with Perfetto's own classes, checks that it is well formed, and prints what is in it.

Each line has fields between tabs: kind, PE, thread, name, place, start, end, and the enclosing slice or the target PE.
"""
import sys
from collections import defaultdict

from perfetto.protos.perfetto.trace.perfetto_trace_pb2 import Trace, TrackEvent

trace = Trace()
with open(sys.argv[1], "rb") as file:
    trace.ParseFromString(file.read())

pes, threads, names, places = {}, {}, {}, {}
stacks, latest, departures, arrivals = defaultdict(list), defaultdict(int), {}, {}
for packet in trace.packet:
    sequence, track, event = packet.trusted_packet_sequence_id, packet.track_descriptor, packet.track_event
    for name in packet.interned_data.event_names:
        names[sequence, name.iid] = name.name
    for place in packet.interned_data.source_locations:
        places[sequence, place.iid] = f"{place.file_name}:{place.line_number}"
    if track.HasField("process"):
        pes[track.process.pid] = int(track.process.process_name.removeprefix("PE "))
    if track.HasField("thread"):
        assert track.uuid not in threads
        threads[track.uuid] = pes[track.thread.pid], track.thread.thread_name
    if not packet.HasField("track_event"):
        continue
    (pe, thread), stack, time = threads[event.track_uuid], stacks[event.track_uuid], packet.timestamp
    # Perfetto sorts by time, so slices nest only if the file has them in that order.
    assert time >= latest[event.track_uuid], f"time runs backwards on PE {pe}"
    latest[event.track_uuid] = time
    name = names[sequence, event.name_iid] if event.name_iid else event.name
    if event.type == TrackEvent.TYPE_SLICE_BEGIN:
        stack.append((name, places[sequence, event.source_location_iid] if event.source_location_iid else "", time))
    elif event.type == TrackEvent.TYPE_SLICE_END:
        print("slice", pe, thread, *stack.pop(), time, stack[-1][0] if stack else "", sep="\t")
    else:
        assert event.type == TrackEvent.TYPE_INSTANT
        end = pe, thread, stack[-1][0] if stack else "", time
        departures.update((flow, end) for flow in event.flow_ids)
        arrivals.update((flow, end) for flow in event.terminating_flow_ids)
        print("instant", pe, thread, name, "", time, time, "", sep="\t")

assert not any(stacks.values()), "a slice never ends"
assert departures.keys() == arrivals.keys(), "an arrow has only one end"
for flow, (pe, thread, sender, start) in departures.items():
    target, _, receiver, end = arrivals[flow]
    assert start <= end, "an arrow points back in time"
    print("arrow", pe, thread, sender, receiver, start, end, target, sep="\t")
