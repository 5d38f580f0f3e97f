/* The registry of code objects beside std::map and libgcc's __register_frame, and what code events
 * add to it. The addresses are never run. Times are the thread's CPU time, and each is the better
 * of two rounds, so every contender has its memory from the first. */
#include "check.h"
extern "C" {
#include "bench.h"
}

#include <algorithm>
#include <array>
#include <cstring>
#include <map>
#include <numeric>
#include <random>
#include <string>
#include <vector>

struct dwarf_eh_bases {
    void *text, *data, *function;
};
extern "C" void __register_frame(void *eh_frame);
extern "C" void __deregister_frame(void *eh_frame);
extern "C" const void *_Unwind_Find_FDE(void *pc, dwarf_eh_bases *bases);

namespace
{

constexpr uintptr_t FROM_SPACE = 0x100000000000;
constexpr uintptr_t TO_SPACE = 0x110000000000;

/* Packed as an allocator would: from 32 to 1024 bytes, most of them small. */
struct object {
    uintptr_t offset;
    size_t length;
    char name[32];
};

std::vector<object> objects;

void make_objects(size_t count)
{
    std::mt19937 random(count); /* NOLINT(cert-msc32-c,cert-msc51-cpp): the same in every run */
    objects.resize(count);
    uintptr_t offset = 0;
    for (size_t i = 0; i < count; i++) {
        objects[i].offset = offset;
        objects[i].length = 32 + random() % (size_t{32} << random() % 6);
        snprintf(objects[i].name, sizeof objects[i].name, i % 2 ? "f%zu" : "Class.method%zu", i);
        offset += (objects[i].length + 15) / 16 * 16;
    }
}

class registry
{
    std::vector<pcslot_code> handles = std::vector<pcslot_code>(objects.size());

  public:
    void add(size_t i)
    {
        const object &o = objects[i];
        pcslot_code_info info = {sizeof info, FROM_SPACE + o.offset, o.length, o.name, {}, {}, 0};
        CHECK(pcslot_code_add(&info, &handles[i]) == PCSLOT_OK);
    }
    void move(size_t i)
    {
        CHECK(pcslot_code_move(handles[i], TO_SPACE + objects[i].offset) == PCSLOT_OK);
    }
    uintptr_t find(uintptr_t address)
    {
        pcslot_code_info info;
        info.size = sizeof info;
        return pcslot_code_find(address, &info) == PCSLOT_OK ? info.start : 0;
    }
    void remove(size_t i)
    {
        CHECK(pcslot_code_remove(handles[i]) == PCSLOT_OK);
    }
};

/* The same facts and the same refusal of overlaps, but for one thread only. With `keeps_iterators`
 * it does not search for an object that it moves or removes. */
template <bool keeps_iterators> class tree
{
    struct entry {
        size_t length;
        std::string name;
        void *data;
        const void *layout;
    };
    using map = std::map<uintptr_t, entry>;
    map entries;
    std::vector<typename map::iterator> kept{keeps_iterators ? objects.size() : 0};

    typename map::iterator place_for(uintptr_t start, size_t length)
    {
        auto next = entries.lower_bound(start);
        CHECK(next == entries.end() || next->first >= start + length);
        CHECK(next == entries.begin() ||
              std::prev(next)->first + std::prev(next)->second.length <= start);
        return next;
    }
    typename map::iterator entry_of(size_t i, uintptr_t space)
    {
        return keeps_iterators ? kept[i] : entries.find(space + objects[i].offset);
    }
    void keep(size_t i, typename map::iterator where)
    {
        if (keeps_iterators)
            kept[i] = where;
    }

  public:
    void add(size_t i)
    {
        const object &o = objects[i];
        keep(i, entries.emplace_hint(place_for(FROM_SPACE + o.offset, o.length),
                                     FROM_SPACE + o.offset, entry{o.length, o.name, {}, {}}));
    }
    void move(size_t i)
    {
        auto node = entries.extract(entry_of(i, FROM_SPACE));
        node.key() = TO_SPACE + objects[i].offset;
        auto place = place_for(node.key(), objects[i].length);
        keep(i, entries.insert(place, std::move(node)));
    }
    uintptr_t find(uintptr_t address)
    {
        auto found = entries.upper_bound(address);
        if (found == entries.begin())
            return 0;
        --found;
        return address - found->first < found->second.length ? found->first : 0;
    }
    void remove(size_t i)
    {
        entries.erase(entry_of(i, TO_SPACE));
    }
};

class libgcc
{
    /* A CIE with no augmentation, an FDE with no instructions, and the end mark. */
    struct section {
        uint8_t cie[16] = {12, 0, 0, 0, 0, 0, 0, 0, 1, 0, 1, 0x78, 16};
        uint32_t fde[2] = {20, 20};
        uintptr_t start = 0;
        size_t length = 0;
        uint64_t end = 0;
    };
    std::vector<section> sections{objects.size()};

  public:
    void add(size_t i, uintptr_t space = FROM_SPACE)
    {
        sections[i].start = space + objects[i].offset;
        sections[i].length = objects[i].length;
        __register_frame(&sections[i]);
    }
    void move(size_t i)
    {
        remove(i);
        add(i, TO_SPACE);
    }
    uintptr_t find(uintptr_t address)
    {
        dwarf_eh_bases bases;
        return _Unwind_Find_FDE((void *)address, &bases) ? (uintptr_t)bases.function : 0;
    }
    void remove(size_t i)
    {
        __deregister_frame(&sections[i]);
    }
};

using order = std::vector<uint32_t>;

template <class function> void time_each(double &best, const order &indices, function work)
{
    double start = cpu_ns();
    for (uint32_t i : indices)
        work(i);
    double each = (cpu_ns() - start) / (double)indices.size();
    best = best > 0 ? std::min(best, each) : each;
}

enum operation {
    ADD,
    MOVE,
    LOOK_UP,
    REMOVE,
    OPERATIONS
};
const char *const operation_names[] = {"add", "move", "lookup", "remove"};
using times = std::array<double, OPERATIONS>;

struct scenario {
    const char *name;
    order adding; /* the rest happens in the other order */
    order rest;
};

std::vector<scenario> make_scenarios()
{
    order rising(objects.size());
    std::iota(rising.begin(), rising.end(), 0);
    order falling(rising.rbegin(), rising.rend());
    order shuffled[2] = {rising, rising};
    std::mt19937 random(1); /* NOLINT(cert-msc32-c,cert-msc51-cpp) */
    for (order &one : shuffled)
        std::shuffle(one.begin(), one.end(), random);
    return {
        {"FIFO", rising, rising}, {"LIFO", rising, falling}, {"random", shuffled[0], shuffled[1]}};
}

template <class contender> void run_round(const scenario &s, times &best)
{
    contender c;
    time_each(best[ADD], s.adding, [&](size_t i) { c.add(i); });
    time_each(best[MOVE], s.rest, [&](size_t i) { c.move(i); });
    time_each(best[LOOK_UP], s.rest, [&](size_t i) {
        uintptr_t start = TO_SPACE + objects[i].offset;
        CHECK(c.find(start + objects[i].length / 2) == start);
    });
    CHECK(!c.find(FROM_SPACE));
    time_each(best[REMOVE], s.rest, [&](size_t i) { c.remove(i); });
    CHECK(!c.find(TO_SPACE));
}

int rounds()
{
    return quick ? 1 : 2;
}

std::string in_words(size_t count)
{
    return count == 1000000 ? "A million" : std::to_string(count / 1000) + ",000";
}

std::string row_name(const scenario &s, int op)
{
    return std::string("Code objects in ") + s.name + " order: " + operation_names[op];
}

void against_map(size_t count)
{
    make_objects(count);
    table((in_words(count) + " code objects, against std::map").c_str(), "ns each");
    for (const scenario &s : make_scenarios()) {
        times ours{}, by_address{}, by_iterator{};
        for (int round = 0; round < rounds(); round++) {
            run_round<registry>(s, ours);
            run_round<tree<false>>(s, by_address);
            run_round<tree<true>>(s, by_iterator);
        }
        for (int op = 0; op < OPERATIONS; op++) {
            ratio(row_name(s, op).c_str(), by_address[op], ours[op], 1);
            if (op == MOVE || op == REMOVE)
                ratio("The same, if the map keeps an iterator for each object", by_iterator[op],
                      ours[op], 0);
        }
    }
}

void against_libgcc(size_t count)
{
    make_objects(count);
    table((in_words(count) + " code objects, against __register_frame").c_str(), "ns each");
    for (const scenario &s : make_scenarios()) {
        times ours{}, peer{};
        for (int round = 0; round < rounds(); round++) {
            run_round<registry>(s, ours);
            run_round<libgcc>(s, peer);
        }
        for (int op = 0; op < OPERATIONS; op++)
            ratio(row_name(s, op).c_str(), peer[op], ours[op], 0);
    }
}

pcslot_status count_event(const pcslot_event *event, void *count)
{
    *(size_t *)count += event->code != nullptr;
    return PCSLOT_OK;
}

/* An object's whole life, with the events delivered. */
void time_lives(const char *name, const scenario &s)
{
    double best = 0;
    for (int round = 0; round < 50 * rounds(); round++) {
        times parts{};
        run_round<registry>(s, parts);
        double start = cpu_ns();
        CHECK_OK(pcslot_events_flush());
        double each =
            (cpu_ns() - start) / (double)objects.size() + parts[ADD] + parts[MOVE] + parts[REMOVE];
        best = round ? std::min(best, each) : each;
    }
    row(name, best);
}

void cost_of_events()
{
    make_objects(1000);
    scenario s = make_scenarios()[0];
    size_t events = 0;
    pcslot_sink sink;
    pcslot_sink_desc desc = {sizeof desc, PCSLOT_SINK_CALLBACK, 0, {}, count_event, {}, &events};
    table("Code events: adding, moving and removing one object", "ns");
    time_lives("Before any session", s);
    CHECK_OK(pcslot_sink_add(&desc, &sink));
    CHECK_OK(pcslot_events_start(nullptr));
    time_lives("In a session, delivered to a callback", s);
    CHECK_OK(pcslot_events_stop());
    time_lives("After the session", s);
    CHECK(events == objects.size() * 3 * 50 * rounds());
    CHECK_OK(pcslot_sink_remove(sink));
}

} // namespace

int main(int argc, char **argv)
{
    bench_start(argc, argv);
    cost_of_events();
    against_libgcc(quick ? 1000 : 10000);
    against_map(quick ? 20000 : 1000000);
}
