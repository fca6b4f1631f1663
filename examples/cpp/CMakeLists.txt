cmake_minimum_required(VERSION 3.22)
project(round_trip LANGUAGES CXX)

find_package(ptx 2.0 REQUIRED)

add_executable(round_trip round_trip.cpp)
target_link_libraries(round_trip PRIVATE ptx::ptx)
