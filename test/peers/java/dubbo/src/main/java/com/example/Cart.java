package com.example;

/** The one interface that the provider exports. */
public interface Cart {
    String hello(String name);
}
