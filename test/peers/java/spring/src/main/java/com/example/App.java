package com.example;

import org.springframework.beans.factory.annotation.Value;
import org.springframework.boot.SpringApplication;
import org.springframework.boot.autoconfigure.SpringBootApplication;
import org.springframework.web.bind.annotation.GetMapping;
import org.springframework.web.bind.annotation.RestController;

/** A Spring Cloud application that registers in ZooKeeper and answers with its name. */
@SpringBootApplication
@RestController
public class App {
    @Value("${spring.application.name}")
    private String name;

    @GetMapping("/")
    public String name() {
        return name;
    }

    public static void main(String[] args) {
        SpringApplication.run(App.class, args);
    }
}
