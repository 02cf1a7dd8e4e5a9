// Traces rays that bounce between mirrored spheres.
//
//     tracer SEED
#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <vector>

struct Vector {
    double x, y, z;
    Vector operator+(Vector other) const { return {x + other.x, y + other.y, z + other.z}; }
    Vector operator*(double scale) const { return {x * scale, y * scale, z * scale}; }
    Vector operator-(Vector other) const { return *this + other * -1; }
    double dot(Vector other) const { return x * other.x + y * other.y + z * other.z; }
    Vector unit() const { return *this * (1 / std::sqrt(dot(*this))); }
};

struct Sphere {
    Vector centre;
    double radius, shine;

    double distance(Vector from, Vector heading) const {
        Vector offset = centre - from;
        double along = offset.dot(heading);
        double chord = along * along - offset.dot(offset) + radius * radius;
        return chord < 0 ? -1 : along - std::sqrt(chord);
    }
};

static double light(const std::vector<Sphere> &scene, Vector from, Vector heading, int bounces) {
    const Sphere *hit = nullptr;
    double nearest = 1e9;
    for (const Sphere &sphere : scene) {
        double distance = sphere.distance(from, heading);
        if (distance > 1e-6 && distance < nearest) hit = &sphere, nearest = distance;
    }
    if (!hit || bounces == 0) return 0.5 + 0.5 * heading.y;
    Vector point = from + heading * nearest, normal = (point - hit->centre).unit();
    Vector mirrored = heading - normal * (2 * heading.dot(normal));
    return hit->shine * light(scene, point, mirrored, bounces - 1) + 0.2 * std::fmax(normal.y, 0);
}

int main(int argc, char **argv) {
    srand48(argc > 1 ? std::atoi(argv[1]) : 1);
    std::vector<Sphere> scene;
    while (scene.size() < 48)
        scene.push_back({{8 * drand48() - 4, 8 * drand48() - 4, 6 + 4 * drand48()}, 0.3 + 0.5 * drand48(), drand48()});
    const int side = 480;
    double total = 0;
    for (int row = 0; row < side; row++)
        for (int column = 0; column < side; column++)
            total += light(scene, {0, 0, 0}, Vector{1.0 * column / side - 0.5, 1.0 * row / side - 0.5, 1}.unit(), 5);
    std::printf("%.17g\n", total);
}
