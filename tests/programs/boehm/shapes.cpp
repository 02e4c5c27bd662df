// C++: a culprit in a namespace, and a leak of objects with vtables.
#include "probe.h"

#include <gc/gc_allocator.h>
#include <gc/gc_cpp.h>
#include <vector>

namespace shop
{

struct Shape : gc {
    virtual int corners() const = 0;
};

class Circle : public Shape
{
    int count = 0;
    int corners() const override
    {
        return count;
    }
};

template <int N> struct Polygon : Shape {
    int corners() const override
    {
        return N;
    }
};

std::vector<Shape *, gc_allocator<Shape *>> drawn;
Shape *volatile last;

KEPT static void sketch(unsigned rounds)
{
    GC_word before = GC_get_gc_no();
    long bytes = 0;
    for (; GC_get_gc_no() < before + rounds; bytes += (long)GC_size(last))
        last = new (GC) Circle;
    fact("sketch", "line", __LINE__ - 1);
    fact("sketch", "collections", (long)(GC_get_gc_no() - before));
    fact("sketch", "bytes", bytes);
    last = nullptr;
}

KEPT static void draw(int count)
{
    for (int i = 0; i < count; i++)
        drawn.push_back(new Polygon<3>);
}

} // namespace shop

int main()
{
    GC_INIT();
    shop::sketch(10);
    shop::draw(5000);
    clear_stack();
    GC_gcollect();
    ready();
}
