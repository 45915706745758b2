// Replays a trace on librmm's own pool or binning resource, over made-up addresses, with nothing in between.
// Usage: librmm_replay pool|binning TRACE. Each line on stdin asks for one pass, whose nanoseconds it prints.
// TRACE holds three 64-bit numbers an event: operation, allocation, size. Written for RMM 26.10.

#include <chrono>
#include <fstream>
#include <iostream>
#include <rmm/mr/binning_memory_resource.hpp>
#include <rmm/mr/callback_memory_resource.hpp>
#include <rmm/mr/pool_memory_resource.hpp>
#include <string>
#include <vector>

struct Event {
    uint64_t operation, allocation, size;
};

template <typename Resource>
void serve(Resource& resource, const std::vector<Event>& events) {
    const cuda::stream_ref stream{cudaStream_t{}};
    std::vector<void*> pointers(events.size());
    for (std::string line; std::getline(std::cin, line);) {
        const auto started = std::chrono::steady_clock::now();
        for (const Event& event : events) {
            if (event.operation == 0) {
                pointers[event.allocation] = resource.allocate(stream, event.size, 256);
            } else {
                resource.deallocate(stream, pointers[event.allocation], event.size, 256);
            }
        }
        std::cout << std::chrono::nanoseconds(std::chrono::steady_clock::now() - started).count() << std::endl;
    }
}

int main(int, char** argv) {
    std::vector<Event> events;
    std::ifstream file(argv[2], std::ios::binary);
    for (Event event; file.read(reinterpret_cast<char*>(&event), sizeof event);) events.push_back(event);

    uintptr_t next = uintptr_t{1} << 40;
    rmm::mr::callback_memory_resource device(
        [&](size_t size, cuda::stream_ref, void*) { return reinterpret_cast<void*>((next += size) - size); },
        [](void*, size_t, cuda::stream_ref, void*) {});
    rmm::mr::pool_memory_resource pool(device, size_t{40} << 30);
    if (std::string(argv[1]) == "pool") {
        serve(pool, events);
    } else {
        rmm::mr::binning_memory_resource binning(pool, 18, 22);
        serve(binning, events);
    }
}
