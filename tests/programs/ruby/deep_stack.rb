# Collects below as many frames of `descend` as its argument says.
def collect = GC.start
def descend(depth) = depth == 1 ? collect : descend(depth - 1)
def outermost = descend(Integer(ARGV[0]))
outermost
