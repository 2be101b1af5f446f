// A small PJRT plugin with two devices, which runs nothing. Macros make it misbehave.
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#ifndef MAJOR
#define MAJOR 0
#endif
#ifndef MINOR
#define MINOR 67
#endif
#ifndef FUNCTIONS
#define FUNCTIONS 200
#endif
#ifndef ON_LOAD
#define ON_LOAD
#endif
#ifndef ON_INITIALIZE
#define ON_INITIALIZE
#endif
#ifndef ON_CLIENT
#define ON_CLIENT
#endif

// Every argument is a struct of words: its size, its extensions, then its own fields.
typedef uintptr_t Word;
typedef struct {
  Word size, extensions;
  const char* name;
  Word name_size, type, value, count;
} Named;
typedef struct Extension {
  Word size, type;
  const struct Extension* next;
  void* functions[3];
} Extension;

static char platform[200] = "toy";

static void* text(Word* args, const char* answer) {
  return args[3] = (Word)answer, args[4] = strlen(answer), NULL;
}
static void* nothing(Word* args) { return NULL; }
static void* message(Word* args) { return text(args, (const char*)args[2]); }
static void* initialize(Word* args) {
  ON_INITIALIZE;
  return NULL;
}

static void* attributes(Word* args) {
  static const int64_t version[] = {1, 2, 3};
  static const Named all[] = {{56, 0, "maker", 5, 0, (Word) "us and more", 2},
                              {56, 0, "level", 5, 1, 7, 1},
                              {56, 0, "version", 7, 2, (Word)version, 3},
                              {56, 0, "fast", 4, 4, 1, 1}};
  return args[0] < 32 ? "too small" : (args[2] = (Word)all, args[3] = 4, NULL);
}

// It tells its options through its platform's name.
static void* create_client(Word* args) {
  ON_CLIENT;
  for (const Named* option = (Named*)args[2]; option < (Named*)args[2] + args[3]; ++option) {
    char* end = strchr(platform, 0);
    end += sprintf(end, " %.*s=", (int)option->name_size, option->name);
    if ((int)option->type == 0) sprintf(end, "%.*s", (int)option->count, (char*)option->value);
    if ((int)option->type != 0) sprintf(end, "%d", (char)option->value);
  }
  return args[8] = 1, NULL;
}
static void* name(Word* args) { return text(args, platform); }
static void* devices(Word* args) {
  static const char* all[] = {"left", "right"};
  return args[3] = (Word)all, args[4] = 2, NULL;
}
static void* description(Word* args) { return args[3] = args[2], NULL; }

// These arguments alone have no extensions.
static void* register_call(Word* args) {
  printf("call %.*s %d\n", (int)args[2], (char*)args[1], (int)args[3]);
  return fflush(stdout), NULL;
}
static void* register_type(Word* args) {
  printf("type %.*s\n", (int)args[3], (char*)args[2]);
  return fflush(stdout), NULL;
}

static const Extension ffi = {sizeof(Extension), 5, NULL, {register_type}};
static const Extension custom_calls = {sizeof(Extension), 0, &ffi, {register_call}};

static const struct {
  Word size;
  const Extension* extensions;
  Word version_size, version_extensions;
  int major, minor;
  void* (*functions[200])(Word*);
} api = {40 + 8 * FUNCTIONS,
         &custom_calls,
         24,
         0,
         MAJOR,
         MINOR,
         {nothing, message, [3] = initialize, attributes, [10] = create_client, nothing, name,
          [15] = devices, [26] = message, [29] = description}};

__attribute__((constructor)) static void load(void) { ON_LOAD; }
const void* GetPjrtApi(void) { return &api; }
