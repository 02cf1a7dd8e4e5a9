// Templates, iterators and lambdas, without the standard library's heavy headers.
#include "corpus.h"

namespace {

template <class T> struct Span {
    T *first;
    size_t size;
    T *begin() const { return first; }
    T *end() const { return first + size; }
    T &at(size_t index) const {
        if (index >= size) abort();
        return first[index];
    }
};

template <class T> class Stack {
  public:
    Stack() = default;
    Stack(const Stack &) = delete;
    ~Stack() { free(items); }
    void push(T item) {
        if (size == capacity)
            items = static_cast<T *>(realloc(items, (capacity = 2 * capacity + 64) * sizeof(T)));
        items[size++] = item;
    }
    T pop() { return items[--size]; }
    const T &top() const { return items[size - 1]; }
    bool empty() const { return size == 0; }

  private:
    T *items = nullptr;
    size_t size = 0, capacity = 0;
};

template <class Range, class Keep, class Map> long filter_map_sum(Range range, Keep keep, Map map) {
    long sum = 0;
    for (auto item : range)
        if (keep(item)) sum += map(item);
    return sum;
}

template <class T, class Before> void insertion_sort(Span<T> items, Before before) {
    for (T *next = items.begin(); next != items.end(); ++next) {
        T item = *next, *place = next;
        for (; place != items.begin() && before(item, place[-1]); --place) *place = place[-1];
        *place = item;
    }
}

} // namespace

extern "C" long sum_odd_squares(int *values, size_t count, int offset) {
    return filter_map_sum(
        Span<int>{values, count}, [](int x) { return x & 1; },
        [&](int x) { return (x - offset) * (x - offset); });
}

extern "C" long smooth_checked(int *values, int *smoothed, size_t count) {
    Span<int> in{values, count}, out{smoothed, count};
    for (size_t i = 1; i + 1 < in.size; i++)
        out.at(i) = (in.at(i - 1) + 2 * in.at(i) + in.at(i + 1)) / 4;
    return out.at(1) + out.at(count / 2);
}

extern "C" long largest_rectangle(const int *heights, int count) {
    struct Bar {
        int start, height;
    };
    Stack<Bar> open;
    long largest = 0;
    for (int i = 0; i < count; i++) {
        int start = i;
        while (!open.empty() && open.top().height > heights[i]) {
            Bar bar = open.pop();
            largest = MAX(largest, long(bar.height) * (i - bar.start));
            start = bar.start;
        }
        open.push({start, heights[i]});
    }
    return largest;
}

extern "C" long rank_in_groups(const int *scores, int count) {
    long medians = 0;
    for (; count >= 12; count -= 12, scores += 12) {
        int order[12];
        for (int i = 0; i < 12; i++) order[i] = i;
        insertion_sort(Span<int>{order, 12}, [=](int a, int b) { return scores[a] > scores[b]; });
        medians += order[6];
    }
    return medians;
}

SETUP int main(void) {
    int n = 14000, *values = random_ints(n, 10000), *out = NEW(int, n);
    EACH_ROUND {
        RUN(610, sum_odd_squares, values, n, 5000);
        RUN(1100, smooth_checked, values, out, n);
        RUN(68, largest_rectangle, values, n);
        RUN(160, rank_in_groups, values, n / 2);
    }
}
