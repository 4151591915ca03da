// C++ names, and a loop that exceptions pass through.
#include <numeric>
#include <vector>

namespace geometry
{
template <typename T> struct Polygon {
    std::vector<T> sides;

    __attribute__((noinline)) T perimeter() const
    {
        return std::accumulate(sides.begin(), sides.end(), T()); // accumulate
    }
};

__attribute__((noipa)) void check(int side)
{
    if (side % 4 == 0)
        throw side;
}

__attribute__((noipa)) int count_faults(int sides)
{
    int faults = 0;
    for (int side = 0; side < sides; side++) {
        try {
            check(side);
        } catch (int) {
            faults++;
        }
    }
    return faults;
}
} // namespace geometry

int main(int count, char **)
{
    geometry::Polygon<double> polygon{std::vector<double>(500 * count, 1.0)};
    return polygon.perimeter() < 0 || geometry::count_faults(20) != 5;
}
