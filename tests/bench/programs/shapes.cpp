// Virtual calls, the standard library and libm: a call-heavy workload for timing the translator.
#include <cmath>
#include <cstdio>
#include <map>
#include <memory>
#include <vector>

struct Curve {
    virtual ~Curve() = default;
    virtual double at(double x) const = 0;
};

struct Wave : Curve {
    double at(double x) const override { return std::sin(x) * std::cos(x / 3); }
};

struct Decay : Curve {
    double at(double x) const override { return std::exp(-x) + std::log(1 + x); }
};

struct Power : Curve {
    double at(double x) const override { return std::pow(1 + x, 0.37); }
};

int main()
{
    std::vector<std::unique_ptr<Curve>> curves;
    curves.push_back(std::make_unique<Wave>());
    curves.push_back(std::make_unique<Decay>());
    curves.push_back(std::make_unique<Power>());
    std::map<int, double> sums;
    for (int i = 0; i < 30000000; i++)
        for (const auto &curve : curves)
            sums[i & 15] += curve->at(i % 1000 * 0.01);
    std::printf("%.6g\n", sums[3]);
}
