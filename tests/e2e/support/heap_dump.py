"""What ObjectSpace.dump_all says of a heap, with its dominators by a plain method."""

import json
from functools import cached_property

ROOT = 0


class HeapDump:
    def __init__(self, path):
        self.objects = {}
        self.edges = {ROOT: []}
        with open(path, errors="replace") as lines:
            for line in lines:
                self._add(json.loads(line, strict=False))

    def _add(self, record):
        targets = [int(target, 16) for target in record.get("references", [])]
        if record["type"] == "ROOT":
            self.edges[ROOT] += targets
        elif record["type"] != "SHAPE":
            address = int(record["address"], 16)
            self.objects[address] = record
            # It gives a class apart from the references. Of the VM's own objects, it gives a field.
            if "class" in record and record["type"] != "IMEMO":
                targets.append(int(record["class"], 16))
            self.edges[address] = targets

    def references(self, address):
        """Without the object's class."""
        record = self.objects[address]
        return set(self.edges[address]) - {int(record.get("class", "0"), 16)}

    def class_name(self, address):
        """None for a hidden object, or one whose class is anonymous or a singleton."""
        record = self.objects[address]
        if record["type"] in ("IMEMO", "ICLASS") or "class" not in record:
            return None
        return self.objects.get(int(record["class"], 16), {}).get("name")

    @cached_property
    def postorder(self):
        order, seen, path = [], {ROOT}, [(ROOT, iter(self.edges[ROOT]))]
        while path:
            for target in path[-1][1]:
                if target not in seen and target in self.edges:
                    seen.add(target)
                    path.append((target, iter(self.edges[target])))
                    break
            else:
                order.append(path.pop()[0])
        return order

    @cached_property
    def dominators(self):
        """Of each reachable object; None where no object is one. Iterates until nothing changes."""
        order = self.postorder
        numbers = {address: number for number, address in enumerate(order)}
        sources = [[] for _ in order]
        for number, address in enumerate(order):
            for target in set(self.edges[address]) & numbers.keys():
                sources[numbers[target]].append(number)
        root = len(order) - 1
        found = [None] * root + [root]
        has_changed = True
        while has_changed:
            has_changed = False
            for number in reversed(range(root)):
                common = nearest_common(found, sources[number])
                has_changed |= common != found[number]
                found[number] = common
        return {order[number]: order[found[number]] or None for number in range(root)}


def nearest_common(dominators, nodes):
    common = None
    for node in nodes:
        if dominators[node] is None:
            continue
        while common is not None and node != common:
            if node < common:
                node = dominators[node]
            else:
                common = dominators[common]
        common = node
    return common
