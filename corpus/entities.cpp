// The objects of a game, updated by small member functions.
#include "corpus.h"

struct Vec2 {
    float x, y;
    Vec2 operator-(const Vec2 &other) const { return {x - other.x, y - other.y}; }
    Vec2 operator*(float factor) const { return {x * factor, y * factor}; }
    void operator+=(const Vec2 &other) { x += other.x, y += other.y; }
    float squared() const { return x * x + y * y; }
};

class Creature {
  public:
    Creature() : position{float(uniform()), float(uniform())}, energy(below(100)) {}

    void think() {
        switch (mood) {
        case Mood::Resting:
            if ((energy += 3) > 90) mood = Mood::Roaming;
            break;
        case Mood::Roaming:
            if (--energy < 60) mood = position.x < 0.5f ? Mood::Hunting : Mood::Fleeing;
            break;
        case Mood::Hunting:
            if ((energy -= 4) < 10) mood = Mood::Resting;
            break;
        case Mood::Fleeing:
            if ((energy -= 7) < 20) mood = Mood::Resting;
        }
    }
    void orbit(Vec2 centre, float step) {
        velocity += (centre - position) * step;
        position += velocity * step;
    }
    bool touches(const Creature &other) const {
        return (position - other.position).squared() < 0.01f;
    }
    int strength() const { return mood == Mood::Hunting ? 2 * energy : energy; }
    Vec2 place() const { return position; }

  private:
    enum class Mood { Resting, Roaming, Hunting, Fleeing } mood = Mood::Resting;
    Vec2 position, velocity{0, 0};
    int energy;
};

struct Effect {
    virtual int apply(int damage) const = 0;
};

struct Armour final : Effect {
    int thickness = below(9);
    int apply(int damage) const override { return MAX(damage - thickness, 1); }
};

extern "C" long think_all(Creature *creatures, int count) {
    long strength = 0;
    for (Creature *it = creatures; it != creatures + count; ++it) {
        it->think();
        strength += it->strength();
    }
    return strength;
}

extern "C" float move_all(Creature *creatures, int count, float step) {
    for (int i = 0; i < count; i++) creatures[i].orbit({0.5f, 0.5f}, step);
    return creatures[count / 2].place().squared();
}

extern "C" long resolve_fights(const Creature *creatures, int count) {
    long margin = 0;
    for (int i = 0; i < count; i++)
        for (int j = 0; j < i; j++)
            if (creatures[i].touches(creatures[j]))
                margin += abs(creatures[i].strength() - creatures[j].strength());
    return margin;
}

extern "C" long apply_effects(Effect *const *effects, int count) {
    long total = 0;
    for (int i = 0; i < count; i++) total += effects[i]->apply(i & 15);
    return total;
}

SETUP int main(void) {
    const int n = 4000;
    static Creature creatures[n];
    static Armour armours[n];
    static Effect *effects[n];
    for (Effect *&effect : effects) effect = &armours[below(n)];
    EACH_ROUND {
        RUN(190, think_all, creatures, n);
        RUN(1100, move_all, creatures, n, 0.001f);
        RUN(100, resolve_fights, creatures, 250);
        RUN(740, apply_effects, effects, n);
    }
}
